# What an installation has besides its programs. scripts/package makes a .deb of it all.
install(PROGRAMS scripts/install-workerd DESTINATION libexec/tako)

# These keep their places beside docs/, so that its links hold.
install(DIRECTORY docs examples include TYPE DOC PATTERN node_modules EXCLUDE
        PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(FILES drivers/postgres/specification.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/drivers/postgres)

# The unit and the manual page hold full paths, which `cmake --install --prefix` may still change.
install(CODE "
  get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
  get_filename_component(bin \"${CMAKE_INSTALL_BINDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
  get_filename_component(doc \"${CMAKE_INSTALL_DOCDIR}/docs\" ABSOLUTE BASE_DIR \"\${prefix}\")")
tako_install_made(takod.service lib/systemd/system "
  configure_file(\"${PROJECT_SOURCE_DIR}/packaging/takod.service.in\" \"\${made}\" @ONLY)")
tako_install_made(takod.8 ${CMAKE_INSTALL_MANDIR}/man8 "
  set(PROJECT_VERSION ${PROJECT_VERSION})
  execute_process(COMMAND \"$<TARGET_FILE:takod>\" --help OUTPUT_VARIABLE usage
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE - [[\\-]] usage \"\${usage}\")
  configure_file(\"${PROJECT_SOURCE_DIR}/packaging/takod.8.in\" \"\${made}\" @ONLY)")

# What an installation has besides its programs. scripts/package makes a .deb of it all.
install(DIRECTORY docs/ TYPE DOC)

# The unit holds full paths, which `cmake --install --prefix` may still change.
install(CODE "
  get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
  get_filename_component(bin \"${CMAKE_INSTALL_BINDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
  get_filename_component(doc \"${CMAKE_INSTALL_DOCDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
  configure_file(\"${PROJECT_SOURCE_DIR}/packaging/takod.service.in\"
                 \"${PROJECT_BINARY_DIR}/takod.service\" @ONLY)")
install(FILES ${PROJECT_BINARY_DIR}/takod.service DESTINATION lib/systemd/system)

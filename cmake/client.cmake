# libtako, shared and static, and the tako command.
include(CMakePackageConfigHelpers)

# tako_client is for our own programs, which share src/base with it.
tako_library(tako_client FOLDERS client PACKAGES libcurl>=7.85)
target_link_libraries(tako_client PUBLIC tako_common)
tako_embed(tako_client known_forms forms/*.json forms/edge/*.json)

# Both libraries are made of one object, in which only the tako_* symbols are global: a program
# that links the static one must not meet the names of src/base.
set(libtako_object ${PROJECT_BINARY_DIR}/libtako.o)
add_custom_command(OUTPUT ${libtako_object}
  COMMAND ${CMAKE_LINKER} -r -o ${libtako_object} --whole-archive $<TARGET_FILE:tako_client>
          --no-whole-archive $<TARGET_FILE:tako_common>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=tako_* ${libtako_object}
  DEPENDS tako_client tako_common
  VERBATIM)

pkg_check_modules(libtako_packages REQUIRED IMPORTED_TARGET libcurl jansson libsodium)
add_library(libtako_static STATIC ${libtako_object})
add_library(libtako_shared SHARED ${libtako_object})
add_dependencies(libtako_shared libtako_static) # so that one of them makes the object
target_link_libraries(libtako_shared PRIVATE PkgConfig::libtako_packages m)
set_target_properties(libtako_static libtako_shared PROPERTIES
  OUTPUT_NAME tako LINKER_LANGUAGE C VERSION ${PROJECT_VERSION} SOVERSION 0
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

tako_library(tako_cli FOLDERS cli PACKAGES md4c-html)
target_link_libraries(tako_cli PUBLIC tako_client)
tako_embed(tako_cli completion_scripts packaging/completion/*)
tako_embed(tako_cli conform_schemas src/cli/conform/schemas.yaml)
tako_embed(tako_cli conform_fixtures examples/conform/*.yaml)
tako_embed(tako_cli app_files src/cli/app/config.schema.json src/cli/app/template/*)
tako_embed(tako_cli form_files src/cli/form/template/* src/cli/form/shapes.json)
add_executable(tako src/cli/main.c)
target_link_libraries(tako PRIVATE tako_cli)

# `cmake --install BUILD --component client` installs all of the following, under any prefix.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME client)
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/tako.pc.in tako.pc @ONLY)
configure_package_config_file(packaging/TakoConfig.cmake.in TakoConfig.cmake
  INSTALL_DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Tako
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(TakoConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS tako libtako_shared libtako_static)
install(DIRECTORY include/tako TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/tako.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/TakoConfig.cmake ${PROJECT_BINARY_DIR}/TakoConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Tako)
install(FILES packaging/completion/tako.bash RENAME tako
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/completion/tako.zsh RENAME _tako
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES packaging/completion/tako.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
tako_install_made(man1 ${CMAKE_INSTALL_MANDIR} "
  execute_process(COMMAND \"$<TARGET_FILE:tako>\" man \"\${made}\" COMMAND_ERROR_IS_FATAL ANY)")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Unspecified)

# The examples are built outside the project by a test; this only shows them to the linters.
add_library(client_examples OBJECT EXCLUDE_FROM_ALL examples/client/create.c
            examples/client/create_many.c)

foreach(source IN LISTS unit_sources)
  get_filename_component(name ${source} NAME_WE)
  if(name MATCHES "^test_(client|cli|manifest|plan|conform)")
    target_link_libraries(${name} PRIVATE tako_cli)
  endif()
endforeach()

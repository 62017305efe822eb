# libtako, shared and static, and the tako command.
include(CMakePackageConfigHelpers)

# tako_client is for our own programs, which share src/base with it.
tako_library(tako_client FOLDERS client PACKAGES libcurl>=7.85)
target_link_libraries(tako_client PUBLIC tako_common)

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

tako_library(tako_cli FOLDERS cli)
target_link_libraries(tako_cli PUBLIC tako_client)
add_executable(tako src/cli/main.c)
target_link_libraries(tako PRIVATE tako_cli)

foreach(source IN LISTS unit_sources)
  get_filename_component(name ${source} NAME_WE)
  if(name MATCHES "^test_(client|cli|manifest|plan|conform)")
    target_link_libraries(${name} PRIVATE tako_cli)
  endif()
endforeach()

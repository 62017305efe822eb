# tako_library(NAME FOLDERS folder... PACKAGES module...): a static library of every C file under
# those folders of src/, but for main.c, linked to those pkg-config modules.
function(tako_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;PACKAGES" ${ARGN})
  list(TRANSFORM ARG_FOLDERS REPLACE ".+" "src/\\0/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
  if(ARG_PACKAGES)
    pkg_check_modules(${name}_packages REQUIRED IMPORTED_TARGET ${ARG_PACKAGES})
    target_link_libraries(${name} PUBLIC PkgConfig::${name}_packages)
  endif()
endfunction()

# tako_embed(TARGET SYMBOL glob...): compiles the files into TARGET as
# `const struct embedded SYMBOL[]` (base/embedded.h), named by their paths in the project.
function(tako_embed target symbol)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  set(code "#include \"base/embedded.h\"\n")
  set(rows "")
  foreach(file IN LISTS files)
    string(MAKE_C_IDENTIFIER "${symbol}_${file}" label)
    string(APPEND code "EMBED(${label}, \"${PROJECT_SOURCE_DIR}/${file}\");\n")
    string(APPEND rows "    {\"${file}\", ${label}, ${label}_end},\n")
  endforeach()
  string(APPEND code "const struct embedded ${symbol}[] = {\n${rows}    {0},\n};\n")
  set(source ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
  file(CONFIGURE OUTPUT ${source} CONTENT "${code}" @ONLY)
  list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${files}")
  target_sources(${target} PRIVATE ${source})
endfunction()

# Installs NAME, which CODE makes at the path ${made} during the install. That is outside the build
# folder, where two installs would meet, and where one under sudo would leave root's files.
function(tako_install_made name destination code)
  install(CODE "
    execute_process(COMMAND mktemp -d OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE
                    COMMAND_ERROR_IS_FATAL ANY)
    set(made \"\${scratch}/${name}\")
    ${code}
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
    get_filename_component(destination \"${destination}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    file(INSTALL \"\${made}\" DESTINATION \"\${destination}\")
    file(REMOVE_RECURSE \"\${scratch}\")")
endfunction()

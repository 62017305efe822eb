# terraform-provider-tako. Its messages are generated while configuring, so that linters see them.
find_program(PROTOC_C protoc-c REQUIRED)
set(messages ${PROJECT_BINARY_DIR}/messages)
file(MAKE_DIRECTORY ${messages})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/provider/plugin.proto)
if(${PROJECT_SOURCE_DIR}/src/provider/plugin.proto IS_NEWER_THAN ${messages}/plugin.pb-c.c)
  execute_process(COMMAND ${PROTOC_C} --c_out=${messages} plugin.proto
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src/provider COMMAND_ERROR_IS_FATAL ANY)
endif()

# Version 6 renamed it, and its pkg-config file has a path that CMake refuses.
find_library(MSGPACK NAMES msgpack-c msgpackc REQUIRED)
tako_library(tako_provider FOLDERS provider PACKAGES gnutls libnghttp2 libprotobuf-c)
target_sources(tako_provider PRIVATE ${messages}/plugin.pb-c.c)
target_include_directories(tako_provider SYSTEM PUBLIC ${messages})
target_link_libraries(tako_provider PUBLIC tako_client ${MSGPACK})

add_executable(terraform-provider-tako src/provider/main.c)
target_link_libraries(terraform-provider-tako PRIVATE tako_provider)
install(TARGETS terraform-provider-tako)

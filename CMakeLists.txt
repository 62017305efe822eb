cmake_minimum_required(VERSION 3.22)
project(tako VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Assertions guard the store's invariants, so a release keeps them.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")

add_compile_definitions(_GNU_SOURCE TAKO_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -fstack-protector-strong)
add_link_options(LINKER:--as-needed LINKER:-z,relro,-z,now)
include_directories(src include)

set(TAKO_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")
if(TAKO_SANITIZE)
  add_compile_options(-fsanitize=${TAKO_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TAKO_SANITIZE})
endif()
# A new compiler's new warning must not stop a user's build.
if(TAKO_SANITIZE OR DEFINED ENV{CI})
  add_compile_options(-Werror)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(GNUInstallDirs)
include(cmake/helpers.cmake)

tako_library(tako_common FOLDERS base wire PACKAGES jansson libsodium libfyaml libpcre2-8)
target_link_libraries(tako_common PUBLIC Threads::Threads m)

include(cmake/host.cmake)
include(cmake/drivers.cmake)
include(cmake/tests.cmake)
include(cmake/client.cmake)
include(cmake/provider.cmake)
include(cmake/form_packages.cmake)
include(cmake/fuzz.cmake)
include(cmake/packaging.cmake)

# The library that the disk tests preload into takod. It loads before a sanitizer's runtime, so it
# is built without one.
add_library(faults MODULE EXCLUDE_FROM_ALL tests/lib/faults.c)
set_target_properties(faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_options(faults PRIVATE -fno-sanitize=all)
target_link_options(faults PRIVATE -fno-sanitize=all)
add_dependencies(unit_tests faults)

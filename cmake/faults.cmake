# The libraries that tests preload into takod. They load before a sanitizer's runtime, so they are
# built without one.
add_library(faults MODULE EXCLUDE_FROM_ALL tests/lib/faults.c tests/lib/power.c)
add_library(scarcity MODULE EXCLUDE_FROM_ALL tests/lib/scarcity.c)
add_library(clocks MODULE EXCLUDE_FROM_ALL tests/lib/clocks.c)
foreach(name faults scarcity clocks)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  add_dependencies(unit_tests ${name})
endforeach()

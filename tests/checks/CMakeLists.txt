# Checks against outside data, and by simulation. The data is not in the repository, so a check is skipped without it.
file(GLOB sibling_data ${PROJECT_SOURCE_DIR}/../*/data)
find_path(BACKFLOW_TEST_DATA nist/problems.json PATHS ENV BACKFLOW_TEST_DATA ${sibling_data} NO_DEFAULT_PATH
          DOC "The directory that holds nist/ and tables/")

foreach(name IN ITEMS nist tables coverage)
  add_executable(check_${name} ${name}.cpp)
endforeach()
add_test(NAME checks/coverage COMMAND check_coverage)
foreach(name IN ITEMS nist tables)
  add_test(NAME checks/${name} COMMAND check_${name} ${BACKFLOW_TEST_DATA}/${name})
  if(NOT IS_DIRECTORY ${BACKFLOW_TEST_DATA}/${name})
    set_tests_properties(checks/${name} PROPERTIES DISABLED ON)
  endif()
endforeach()
set_directory_properties(PROPERTIES LABELS more)

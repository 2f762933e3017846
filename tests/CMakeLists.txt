backflow_require(doctest 2.4 doctest::doctest doctest/doctest v2.5.2 SUBDIR=none HEADERS=.)
add_compile_definitions(BOSTON_CSV="${PROJECT_SOURCE_DIR}/examples/housing/data/boston_house_prices.csv"
                        FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/models/fixtures" DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
link_libraries(backflow::backflow)
add_subdirectory(bench EXCLUDE_FROM_ALL)
add_compile_options(-O0) # the work is in the library, and this builds several times faster

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} engine/*.cpp ops/*.cpp models/*.cpp)
list(REMOVE_ITEM test_sources engine/allocations.cpp)
add_executable(unit_tests main.cpp helpers.cpp instruction_sets.cpp ${test_sources})
target_link_libraries(unit_tests PRIVATE doctest::doctest hwy::hwy Threads::Threads)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${BACKFLOW_UNITY} UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(main.cpp instruction_sets.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(instruction_sets.cpp PROPERTIES COMPILE_OPTIONS "${simd_options}")
foreach(source IN LISTS test_sources)
  string(REPLACE ".cpp" "" name ${source})
  add_test(NAME ${name} COMMAND unit_tests --source-file=*tests/${source})
  # AddressSanitizer must let an impossible allocation fail, as malloc would.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

add_executable(allocations engine/allocations.cpp)
target_link_libraries(allocations PRIVATE doctest::doctest)
add_test(NAME engine/allocations COMMAND allocations)

foreach(name IN ITEMS nist tables)
  add_executable(check_${name} EXCLUDE_FROM_ALL checks/${name}.cpp)
endforeach()

foreach(name IN ITEMS csv load)
  if(BACKFLOW_FUZZ)
    add_executable(fuzz_${name} fuzz/${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else() # replays the inputs that are kept
    add_executable(fuzz_${name} fuzz/${name}.cpp fuzz/replay.cpp)
    add_test(NAME fuzz/${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/${name})
  endif()
endforeach()

if(BACKFLOW_BUILD_EXAMPLES)
  add_test(NAME examples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples/examples.sh ${PROJECT_BINARY_DIR}/examples)
  add_executable(write_graphs EXCLUDE_FROM_ALL viewer/write_graphs.cpp)

  # The C++ in each page of the manual is one program, which must compile and run.
  file(GLOB pages ${PROJECT_SOURCE_DIR}/docs/*.md)
  file(COPY ${PROJECT_SOURCE_DIR}/examples/housing/data/boston_house_prices.csv DESTINATION manual)
  foreach(page IN LISTS pages)
    cmake_path(GET page STEM name)
    file(STRINGS ${page} blocks REGEX "^```cpp$")
    if(blocks)
      set(script ${CMAKE_CURRENT_SOURCE_DIR}/examples/extract.awk)
      add_custom_command(OUTPUT ${name}.cpp COMMAND awk -f ${script} ${page} > ${name}.cpp DEPENDS ${page} ${script})
      add_executable(docs_${name} ${name}.cpp)
      target_compile_options(docs_${name} PRIVATE -Wno-unused)
      add_test(NAME docs/${name} COMMAND docs_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/manual)
    endif()
  endforeach()
endif()

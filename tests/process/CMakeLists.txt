# How the library behaves inside another program: at exit, under limits, and as a plugin.
add_executable(scenarios scenarios.cpp)
set(scenarios static_destructor)
if(CMAKE_CXX_FLAGS MATCHES "sanitize=address")
  foreach(name IN ITEMS write_past_end read_past_end read_after_free)
    add_test(NAME process/${name} COMMAND scenarios ${name})
    set_tests_properties(process/${name} PROPERTIES PASS_REGULAR_EXPRESSION "ERROR: AddressSanitizer: (use-after-poison|heap-use-after-free)")
  endforeach()
elseif(NOT CMAKE_CXX_FLAGS MATCHES "sanitize") # The sanitizers reserve address space, and start threads of their own.
  list(APPEND scenarios one_cpu thread_creation_fails memory_scalar_graph memory_tensor_graph memory_csv memory_json memory_safetensors
       keep_from_long_chains keep_from_threads keep_slices keep_no_scopes)

  add_library(plugin MODULE plugin.cpp)
  target_link_libraries(plugin PRIVATE Eigen3::Eigen)
  # This is the alignment that -mavx2 would give Eigen, on any processor. A unique symbol would keep the plugin loaded.
  target_compile_definitions(plugin PRIVATE EIGEN_MAX_ALIGN_BYTES=32)
  target_compile_options(plugin PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  add_executable(plugin_host plugin_host.cpp)
  set_property(TARGET plugin_host PROPERTY LINK_LIBRARIES ${CMAKE_DL_LIBS} Threads::Threads) # It must not link backflow.
  add_test(NAME process/plugin COMMAND plugin_host $<TARGET_FILE:plugin>)
  add_test(NAME process/symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/symbols.sh $<TARGET_FILE:backflow>)
endif()
foreach(name IN LISTS scenarios)
  add_test(NAME process/${name} COMMAND scenarios ${name})
endforeach()
set_directory_properties(PROPERTIES LABELS more)

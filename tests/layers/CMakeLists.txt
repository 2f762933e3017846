# Each layer links against those below it alone, with no undefined symbol.
get_property(layers GLOBAL PROPERTY backflow_layers)
foreach(layer IN LISTS layers)
  add_library(link_${layer} MODULE EXCLUDE_FROM_ALL $<TARGET_OBJECTS:backflow_${layer}>)
  set_target_properties(link_${layer} PROPERTIES LINKER_LANGUAGE CXX LINK_LIBRARIES backflow_${layer})
  target_link_options(link_${layer} PRIVATE LINKER:--no-undefined)
  add_test(NAME layers/link_${layer} COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target link_${layer})
  set_tests_properties(layers/link_${layer} PROPERTIES LABELS more RESOURCE_LOCK build_tree)
endforeach()

add_test(NAME layers/core_only COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/core_only.sh ${CMAKE_CXX_COMPILER})
set_tests_properties(layers/core_only PROPERTIES LABELS more)
add_test(NAME layers/includes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/includes.sh ${public_headers} ${supporting_headers})

include(CMakePackageConfigHelpers)

set(include_folder ${CMAKE_INSTALL_INCLUDEDIR}/backflow)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/backflow)

backflow_write_umbrella(${PROJECT_BINARY_DIR}/to_install "")
install(FILES ${PROJECT_BINARY_DIR}/to_install/backflow.hpp DESTINATION ${include_folder})
foreach(header IN LISTS public_headers supporting_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${include_folder}/${folder})
endforeach()
set_target_properties(backflow PROPERTIES INSTALL_RPATH $ORIGIN) # fetched libraries lie beside it
install(TARGETS backflow EXPORT backflow)
if(hwy_POPULATED) # the pinned release has no CMake package of its own, so it goes into ours
  install(TARGETS hwy EXPORT backflow)
endif()
install(EXPORT backflow NAMESPACE backflow:: FILE backflow-targets.cmake DESTINATION ${config_folder})

set(needs nlohmann_json)
if(NOT BUILD_SHARED_LIBS) # a static library leaves its own libraries to whoever links it
  list(APPEND needs Threads)
  if(NOT hwy_POPULATED)
    list(APPEND needs hwy)
  endif()
endif()
list(TRANSFORM needs REPLACE "(.+)" "find_dependency(\\1)\n")
string(JOIN "" needs ${needs})
file(CONFIGURE OUTPUT to_install/backflow-config.cmake @ONLY CONTENT [[
cmake_policy(VERSION 4.4)
include(${CMAKE_CURRENT_LIST_DIR}/require-compiler.cmake)
include(CMakeFindDependencyMacro)
@needs@include(${CMAKE_CURRENT_LIST_DIR}/backflow-targets.cmake)
]])
write_basic_package_version_file(to_install/backflow-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/to_install/backflow-config.cmake ${PROJECT_BINARY_DIR}/to_install/backflow-config-version.cmake
              .cmake/require-compiler.cmake DESTINATION ${config_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()

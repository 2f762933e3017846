cmake_minimum_required(VERSION 4.4)
project(backflow VERSION 0.3.0 DESCRIPTION "A tiny, fast reverse-mode autodiff engine" LANGUAGES CXX)
include(.cmake/require-compiler.cmake)

option(BACKFLOW_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(BACKFLOW_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(BACKFLOW_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(BACKFLOW_NATIVE "Build the kernels for this processor alone, which is quicker but not portable" OFF)
option(BACKFLOW_UNITY "Compile sources in groups, which is quicker the first time and slower after an edit" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON) # so that the static library links into a shared one

include(GNUInstallDirs)
include(.cmake/dependencies.cmake)
include(.cmake/generated.cmake)

# What a program needs in order to use the library.
add_library(backflow)
add_library(backflow::backflow ALIAS backflow)
set_target_properties(backflow PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(backflow PUBLIC cxx_std_23)
target_include_directories(backflow BEFORE
  PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(backflow PUBLIC nlohmann_json::nlohmann_json PRIVATE hwy::hwy Threads::Threads)
target_link_options(backflow PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/.cmake/exports.map)

if(PROJECT_IS_TOP_LEVEL)
  add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
include(.cmake/layers.cmake)

if(BACKFLOW_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(BACKFLOW_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(BACKFLOW_INSTALL)
  include(.cmake/install.cmake)
endif()

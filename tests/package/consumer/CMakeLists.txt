# A user's project, which gets backflow by the ROUTE that it is given.
cmake_minimum_required(VERSION 4.4)
project(consumer CXX)
include_directories(${PROJECT_SOURCE_DIR}) # its own engine/ must not clash with backflow's

if(ROUTE STREQUAL "subdirectory")
  add_subdirectory(${SOURCE} backflow)
elseif(ROUTE STREQUAL "fetch")
  include(FetchContent)
  FetchContent_Declare(backflow GIT_REPOSITORY file://${SOURCE} GIT_TAG main)
  FetchContent_MakeAvailable(backflow)
else()
  find_package(backflow REQUIRED)
endif()
if(TARGET unit_tests OR TARGET housing OR CMAKE_BUILD_TYPE)
  message(FATAL_ERROR "backflow added its tests or examples, or set the build type")
endif()

# Even the static library must link into a shared one.
add_library(slope SHARED slope.cpp)
target_compile_options(slope PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(slope PRIVATE backflow::backflow)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE slope)

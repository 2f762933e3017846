# Each dependency is the installed one, or else a pinned release that CMake fetches.
include(FetchContent)

# backflow_require(<package> <least version> <its target> <repository on GitHub> <tag> [<option>=<value>...])
function(backflow_require package version target repository tag)
  if(NOT TARGET ${target})
    find_package(${package} ${version} CONFIG QUIET)
  endif()
  if(TARGET ${target})
    return()
  endif()
  message(STATUS "backflow: ${package} is not installed, so fetching ${repository} ${tag}")
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # the variables below override the dependency's options
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW) # and its cache entries
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  string(APPEND CMAKE_CXX_FLAGS " -w")
  foreach(setting IN LISTS ARGN)
    string(REPLACE "=" ";" setting ${setting})
    set(${setting})
  endforeach()
  FetchContent_Declare(${package} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON
                       SOURCE_SUBDIR ${SUBDIR})
  FetchContent_MakeAvailable(${package})
  if(HEADERS) # header-only, with a build that we have no use for
    FetchContent_GetProperties(${package} SOURCE_DIR source)
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${target} INTERFACE ${source}/${HEADERS})
  elseif(NOT TARGET ${target})
    add_library(${target} ALIAS ${package})
  endif()
endfunction()

backflow_require(hwy 1.0.3 hwy::hwy google/highway 1.4.0 SUBDIR=. BUILD_TESTING=OFF HWY_ENABLE_TESTS=OFF
                 HWY_ENABLE_EXAMPLES=OFF HWY_ENABLE_CONTRIB=OFF HWY_ENABLE_INSTALL=OFF)
FetchContent_GetProperties(hwy)
if(hwy_POPULATED) # build none of its tools
  set_property(DIRECTORY ${hwy_SOURCE_DIR} PROPERTY EXCLUDE_FROM_ALL ON)
endif()
backflow_require(nlohmann_json 3.11 nlohmann_json::nlohmann_json nlohmann/json v3.12.0 SUBDIR=. JSON_Install=${BACKFLOW_INSTALL})
backflow_require(Eigen3 "" Eigen3::Eigen eigen-mirror/eigen 5.0.1 SUBDIR=none HEADERS=.) # asking for 3.4 would turn 5 away
backflow_require(nanoflann 1.4 nanoflann::nanoflann jlblancoc/nanoflann 1.12.1 SUBDIR=none HEADERS=include)
backflow_require(FastFloat "" FastFloat::fast_float fastfloat/fast_float v8.3.0 SUBDIR=none HEADERS=include)
find_package(Threads REQUIRED)

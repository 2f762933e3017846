backflow_require(CLI11 2.1 CLI11::CLI11 CLIUtils/CLI11 v2.7.2 SUBDIR=none HEADERS=include)
add_compile_options(-O0) # the work is in the library, and this builds several times faster

foreach(name IN ITEMS readme descent scalars curve_fit epidemic process)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE backflow::backflow)
endforeach()

add_executable(core_only core_only.cpp)
target_include_directories(core_only PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(core_only PRIVATE backflow_core)

add_executable(gpt gpt.cpp)
target_link_libraries(gpt PRIVATE backflow::backflow CLI11::CLI11)
target_compile_definitions(gpt PRIVATE MANUAL="${PROJECT_SOURCE_DIR}/docs")

find_package(ZLIB QUIET)
if(ZLIB_FOUND)
  add_executable(fashion fashion.cpp)
  target_link_libraries(fashion PRIVATE backflow::backflow CLI11::CLI11 ZLIB::ZLIB)
endif()

# The Boston table and the report's style are built in, so that the program finds them wherever it is installed.
file(READ housing/data/boston_house_prices.csv boston)
file(READ housing/report.css style)
file(CONFIGURE OUTPUT generated/embedded.hpp @ONLY CONTENT [[#pragma once
constexpr std::string_view boston_csv = R"csv(@boston@)csv";
constexpr std::string_view report_css = R"css(@style@)css";
]])
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS housing/data/boston_house_prices.csv housing/report.css)
add_executable(housing housing/main.cpp housing/setup.cpp housing/networks.cpp housing/report.cpp housing/plot.cpp housing/axis.cpp)
target_include_directories(housing PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(housing PRIVATE backflow_models nlohmann_json::nlohmann_json CLI11::CLI11)
set_target_properties(housing PROPERTIES UNITY_BUILD ${BACKFLOW_UNITY} INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
if(BACKFLOW_INSTALL)
  install(TARGETS housing)
  install(FILES housing/data/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME boston-data.md)
endif()

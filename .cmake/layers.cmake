# Each layer is an object library that lists its sources and the layers that it may use. docs/how-it-works.md has the table.

# Packs hold vectors in a struct, which SVE and RVV do not allow. SSSE3 adds nothing, and nor do the extensions of
# AVX-512, which have the bits below its own. Highway's emulated vectors take minutes to compile, and never run.
set(simd_options -DHWY_BROKEN_EMU128=1
    "-DHWY_DISABLED_TARGETS=(HWY_SSSE3|(HWY_AVX3-1)|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
if(BACKFLOW_NATIVE)
  list(APPEND simd_options -march=native -mtune=generic -DHWY_COMPILE_ONLY_STATIC)
endif()

# backflow_add_layer(<name> DIRECTORY <path> SOURCES <stem>... [USES <layer>...] [LIBRARIES <target>...]
#                    [OPTIMIZATION <flag>] [SIMD])
# A program that links backflow_<name> gets its objects and those of the layers below, and builds no others.
function(backflow_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer SIMD "DIRECTORY;OPTIMIZATION" "SOURCES;USES;LIBRARIES")
  list(TRANSFORM layer_SOURCES REPLACE "(.+)" "${layer_DIRECTORY}/\\1.cpp")
  list(TRANSFORM layer_USES PREPEND backflow_)
  set(target backflow_${name})
  add_library(${target} OBJECT ${layer_SOURCES})
  set_property(GLOBAL APPEND PROPERTY backflow_layers ${name})
  target_sources(backflow PRIVATE $<TARGET_OBJECTS:${target}>)
  list(TRANSFORM layer_USES REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE used_objects)
  target_link_libraries(${target} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES} INTERFACE ${used_objects})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${BACKFLOW_UNITY} UNITY_BUILD_BATCH_SIZE 0 OPTIMIZE_DEPENDENCIES ON)
  target_compile_features(${target} PUBLIC cxx_std_23)
  target_include_directories(${target} BEFORE PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated
                             INTERFACE ${PROJECT_BINARY_DIR}/include)
  target_compile_definitions(${target} PRIVATE BACKFLOW_LIBRARY EIGEN_DONT_PARALLELIZE $<$<CONFIG:>:NDEBUG>)

  # The kernels rely on NaN and on exact rounding, whatever a parent project's flags say.
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno -fno-semantic-interposition -Wno-psabi)
  # The linker merges inline functions by name, and a program's own copy of these libraries may have other flags or
  # another version. A unique symbol would make a plugin impossible to unload.
  target_compile_definitions(${target} PRIVATE Eigen=backflow_eigen nanoflann=backflow_nanoflann fast_float=backflow_fast_float)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  # -O3 gains nothing here, and takes much longer. Other flags are the user's choice. With no build type, it is optimized too.
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O3")
    target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:>,$<CONFIG:Release>>:$<IF:$<BOOL:${layer_OPTIMIZATION}>,${layer_OPTIMIZATION},-O2>>)
  endif()
  if(NOT PROJECT_IS_TOP_LEVEL) # A parent's warnings are not meant for this code, or for fetched headers.
    target_compile_options(${target} PRIVATE -w)
  endif()

  if(layer_SIMD) # It defines kernels, or generates them from formulas.
    target_link_libraries(${target} PRIVATE hwy::hwy)
    target_compile_options(${target} PRIVATE ${simd_options} $<$<CXX_COMPILER_ID:Clang>:-fenable-matrix>)
    if(NOT CMAKE_CXX_FLAGS MATCHES "sanitize") # Clang's `flatten` inlines only one level of calls.
      target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-mllvm -inline-threshold=20000>")
    endif()
  endif()
endfunction()

backflow_add_layer(support DIRECTORY engine/support LIBRARIES Threads::Threads
                   SOURCES buffer_cache cpu_count files format sanitizer slab_allocator thread_exit thread_pool throw_error watched)
backflow_add_layer(tensor DIRECTORY engine/tensor USES support SOURCES shape tensor)
backflow_add_layer(core DIRECTORY engine USES tensor
                   SOURCES builtin_ops clone_scope differentiate node parameter parameter_state value)
backflow_add_layer(kernels DIRECTORY engine/kernels USES tensor SIMD
                   SOURCES gather gemm interpreter reductions special_functions transpose windows)
if(NOT BACKFLOW_NATIVE) # A kernel file includes itself once for each instruction set, and so must be compiled alone.
  set_target_properties(backflow_kernels PROPERTIES UNITY_BUILD OFF)
endif()
backflow_add_layer(primitive DIRECTORY engine/primitive USES core kernels SIMD
                   SOURCES arithmetic array broadcasting columns grad identity parameter_ops primitive reduce slice_concat take unreached)
backflow_add_layer(inspect DIRECTORY engine/inspect USES core LIBRARIES nlohmann_json::nlohmann_json OPTIMIZATION -O1
                   SOURCES dump gradient_snapshot json non_finite printing text)
backflow_add_layer(compiler DIRECTORY engine/compiler USES primitive inspect
                   SOURCES assemble cache commit fuse lay_out listing move_factors passes program record runner schedule script vectorize)

backflow_add_layer(ops DIRECTORY ops USES primitive SIMD
                   SOURCES activations calculus creation custom_op custom_tensor_op euclidean exponential jacobian losses matmul
                           min_max random reductions selection softmax special transpose trigonometric)
backflow_add_layer(network_ops DIRECTORY ops/networks USES ops SIMD SOURCES gelu images sequences)
backflow_add_layer(matrix_ops DIRECTORY ops/matrices USES ops LIBRARIES Eigen3::Eigen SOURCES condition factorize matrices)

backflow_add_layer(data DIRECTORY models/data USES ops compiler LIBRARIES FastFloat::fast_float
                   SOURCES csv csv_cells csv_footer csv_layout features statistics table)
backflow_add_layer(models DIRECTORY models USES data LIBRARIES Eigen3::Eigen nanoflann::nanoflann nlohmann_json::nlohmann_json
                   SOURCES knn layer_info layers linear_regression linear_system optimizers/optimizer optimizers/random_search
                           optimizers/rules train)
backflow_add_layer(solvers DIRECTORY models/fits USES models LIBRARIES Eigen3::Eigen OPTIMIZATION -O1
                   SOURCES curvature fit least_squares levenberg_marquardt minimize objective unknowns verdict)
backflow_add_layer(networks DIRECTORY models USES models network_ops LIBRARIES nlohmann_json::nlohmann_json OPTIMIZATION -O1
                   SOURCES checkpoint/checkpoint checkpoint/document checkpoint/safetensors networks/networks)

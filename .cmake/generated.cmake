# The headers that the build writes: backflow.hpp, and the viewer as text.
set(public_headers
    engine/node.hpp engine/parameter.hpp engine/primitive/arithmetic.hpp engine/primitive/basic_ops.hpp engine/primitive/numeric_limits.hpp
    engine/compiler/compile.hpp engine/support/threads.hpp
    engine/inspect/inspect.hpp engine/inspect/non_finite.hpp engine/inspect/printing.hpp
    ops/math.hpp ops/reductions.hpp ops/shapes.hpp ops/losses.hpp ops/random.hpp ops/calculus.hpp ops/custom_op.hpp
    ops/creation.hpp ops/networks/networks.hpp ops/matrices/matrices.hpp models/networks/networks.hpp
    models/optimizers/optimizer.hpp models/optimizers/random_search.hpp models/fits/fit.hpp
    models/data/table.hpp models/data/statistics.hpp
    models/linear_regression.hpp models/knn.hpp models/layers.hpp models/train.hpp models/checkpoint/checkpoint.hpp)
# The public headers include these, for their templates and for the inline scalar operators.
set(supporting_headers
    engine/support/error.hpp engine/support/index.hpp engine/support/ref_counted.hpp engine/support/slab_allocator.hpp
    engine/support/small_array.hpp engine/support/watched.hpp engine/tensor/shape.hpp engine/tensor/tensor.hpp
    engine/value.hpp engine/clone_scope.hpp engine/primitive/formula.hpp)

# Writes backflow.hpp into `folder`. Headers include each other by relative paths, so that users' own engine/ or
# models/ folders never clash with ours.
function(backflow_write_umbrella folder prefix)
  list(TRANSFORM public_headers REPLACE "(.+)" "#include \"${prefix}\\1\"\n" OUTPUT_VARIABLE lines)
  string(JOIN "" text "#pragma once\n\n" ${lines})
  file(CONFIGURE OUTPUT ${folder}/backflow.hpp CONTENT "${text}" @ONLY)
endfunction()
backflow_write_umbrella(${PROJECT_BINARY_DIR}/include/backflow ${PROJECT_SOURCE_DIR}/)

# The viewer's files become string constants.
set(viewer_text "#pragma once\n")
function(backflow_embed name)
  set(joined "")
  foreach(file IN LISTS ARGN)
    set(path ${PROJECT_SOURCE_DIR}/engine/inspect/viewer/${file})
    file(READ ${path} text)
    string(APPEND joined "${text}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
  set(viewer_text "${viewer_text}constexpr std::string_view ${name} = R\"embedded(${joined})embedded\";\n" PARENT_SCOPE)
endfunction()
backflow_embed(page_html page.html)
backflow_embed(style_css style.css)
backflow_embed(viewer_scripts graph.js layout.js camera.js draw.js panel.js viewer.js)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/viewer_files.hpp CONTENT "@viewer_text@" @ONLY)

// The public functions of this layer, besides those of arithmetic.hpp.
#pragma once

#include "../parameter.hpp"
#include "arithmetic.hpp"

namespace backflow {

/// A vector, or with a shape a tensor, of a copy of `data` in row-major order.
Value array(std::initializer_list<double> data);
Value array(std::initializer_list<double> data, const Shape& shape);
Value array(std::span<const double> data);
Value array(std::span<const double> data, const Shape& shape);
Value array(std::span<const float> data);
Value array(std::span<const float> data, const Shape& shape);

Value sum(const Value& x, const Axes& axes = {}, bool keep_dims = false);
Value broadcast_to(const Value& x, const Shape& shape);
/// One size may be -1, and is then inferred.
Value reshape(const Value& x, Shape shape);
/// Elements `begin` up to `end` along an axis. A negative index counts from the end.
Value slice(const Value& x, Index begin, Index end, Index axis = 0);
Value concat(const std::vector<Value>& parts, Index axis = 0);
/// The rows at `indices`, along `axis`. An index may repeat; its gradients then add.
Value take(const Value& x, const Value& indices, Index axis = 0);
inline Value take(const Value& x, std::initializer_list<double> indices, Index axis = 0) {
  return take(x, array(indices), axis);
}

/// v[index]. A negative index counts from the end.
Value select_row(const Value& x, Index index);

Value astype(const Value& x, Dtype dtype);
/// x, as a constant to differentiation. It releases x's graph.
Value stop_gradient(const Value& x);

/// Evaluates the graph of y again, with `replacements[i]` in place of `originals[i]`.
Value substitute_values(const Value& y, std::span<const Value> originals, std::span<const Value> replacements);

/// dy/dx for each x, or zeros where the scalar y does not depend on it. The results can be differentiated again.
std::vector<Value> grad(const Value& y, const std::vector<Value>& xs);
std::vector<Value> grad(const Value& y, const std::vector<Parameter>& xs);
inline std::vector<Value> grad(const Value& y, std::initializer_list<Value> xs) { return grad(y, std::vector(xs)); }

struct GradOptions {
  std::string_view caller = "grad";  // The op name in error messages.
  bool keep_graph = true;            // Without its graph a gradient is faster, but cannot be differentiated.
  bool checks_unreached = true;      // An x that only duplicates or overlaps a part of y's graph is an error.
};
/// As `grad`, but with a null value for each x that y does not depend on.
std::vector<Value> compute_reached_gradients(const Value& y, const std::vector<Value>& xs,
                                             const GradOptions& options = {});
std::vector<Value> compute_reached_gradients(const Value& y, const std::vector<Parameter>& xs,
                                             const GradOptions& options = {});

/// These assign to the parameter. They throw if `change` depends on another parameter other than through a gradient.
const Parameter& operator+=(const Parameter& p, const Value& change);
const Parameter& operator-=(const Parameter& p, const Value& change);

/// Throws if `parameters` is empty or lists one twice.
void require_distinct(const std::vector<Parameter>& parameters, std::string_view op);
/// The parameters that are not buffers.
std::vector<Parameter> select_trainable(std::vector<Parameter> parameters);
/// Throws, naming it, if a gradient of `loss` would reach a parameter that is not `listed`.
void require_listed(const Value& loss, const std::vector<Parameter>& listed, std::string_view op);

/// The names of the columns that a value was derived from.
struct ColumnNames {
  std::vector<std::string> names;  // There are none if it does not come from a table.
  bool computed = false;           // Whether arithmetic has modified the elements.
  bool operator==(const ColumnNames&) const = default;
};
ColumnNames get_columns(const Value& x);
/// The elements of x, as data with these columns and no graph.
Value with_columns(const Value& x, std::vector<std::string> names);

}  // namespace backflow

#include "random_graph_generator.hpp"

namespace {

Index get_length(const Value& x, Index axis) { return x.shape()[normalize_axis(x.shape(), axis, "test")]; }
Value reshape_to_matrix(const Value& x) { return reshape(x, {-1, get_length(x, -1)}); }
Value reshape_to_images(const Value& x) {
  return x.shape().size() == 4 ? x : reshape(x, {-1, 1, get_length(x, -2), get_length(x, -1)});
}
Value replace_nan(const Value& x) { return where(is_nan(x), 0, x); }

/// `shape`, filled with the elements of x in a cycle.
Value repeat_to_shape(const Value& x, const Shape& shape) {
  if (x.size() == 0) throw Error("[test] x is empty");
  std::vector<Index> indices(count_elements(shape, "test"));
  for (Index i = 0; Index& index : indices) index = i++ % x.size();
  return take(reshape(x, {-1}), array(indices, shape));
}

/// A well-conditioned, positive definite matrix with the size of x's last axis.
Value make_gram_matrix(const Value& x) {
  const Value rows = reshape_to_matrix(atan(replace_nan(x)));
  if (rows.shape()[1] > 100 || rows.size() == 0) throw Error("[test] the matrix would be too large, or empty");
  return matmul(transpose(rows), rows) / rows.shape()[0] + eye(rows.shape()[1], x.dtype());
}

/// Labels from 0 up to the length of x's last axis, one for each row.
Value make_labels(const Value& x) {
  const Index class_count = get_length(x, -1);
  return Random(1).integers(0, class_count, Shape(x.shape().begin(), x.shape().end() - 1));
}

Value apply_custom_op(const Value& a, const Value& b) {
  static const CustomOp op = custom_op(
      "scaled_sine", [](double x, double y) { return x * std::sin(y); },
      [](const Value&, const Value& y) { return sin(y); }, [](const Value& x, const Value& y) { return x * cos(y); });
  return op(a, b);
}

Value apply_custom_tensor_op(const Value& a) {
  static const CustomTensorOp op = custom_tensor_op(
      "sine", [](const Values& in) { return sin(in[0]); },
      [](const Values& in, const Value&, const Value& g, int) { return grad(sum(g * sin(in[0])), {in[0]})[0]; });
  return op(a);
}

Value apply_attention(const Value& a, const Value& b, bool causal, const Value& mask) {
  if (get_length(a, -2) > 200) throw Error("[test] the scores would be too large");
  return attention(a, a + b, tanh(a), {causal, mask});
}

#define OP(expression)                                                                                        \
  RandomOp {                                                                                                  \
    #expression,                                                                                              \
        []([[maybe_unused]] const Value& a, [[maybe_unused]] const Value& b, [[maybe_unused]] const Value& c, \
           [[maybe_unused]] Index axis) -> Value { return expression; }                                       \
  }

}  // namespace

// clang-format off
const std::vector<RandomOp>& get_elementwise_ops() {
  static const std::vector<RandomOp> ops{
      OP(a + b), OP(a - b), OP(a * b), OP(a / (1 + square(b))), OP(a * b - c), OP(-a), OP(+a), OP(1 - a), OP(a * 1.5),
      OP(a / 3), OP(multiply_no_nan(atan(a), atan(b))), OP(flush_to_zero(a)),
      OP(exp(-abs(a))), OP(expm1(sin(a))), OP(log(2 + cos(a))), OP(log1p(square(a))), OP(log2(2 + sin(a))),
      OP(log10(1 + square(a))), OP(sqrt(1 + square(a))), OP(pow(atan(a), 2)), OP(pow(atan(a), 3)),
      OP(pow(1 + sigmoid(a), sin(b))), OP(hypot(a, 2 + sin(b))),
      OP(tan(atan(a) / 2)), OP(asin(tanh(a) / 2)), OP(acos(sin(a) / 2)), OP(atan2(a, 2 + cos(b))), OP(sinh(sin(a))),
      OP(cosh(atan(a))), OP(square(tanh(a))), OP(sigmoid(a)), OP(softplus(a)), OP(gelu(a)),
      OP(erf(a)), OP(erfc(a)), OP(normal_cdf(a)), OP(lgamma(20 + sin(a)) - 39),
      OP(relu(a - 0.123)), OP(fabs(a + 0.0411)), OP(clamp(a, -0.321, 0.765)), OP(max(a, b + 0.0137)),
      OP(min(a - 0.0173, b)), OP(where(a > b + 0.0191, c, a)), OP(replace_nan(a)),
      OP(a * stop_gradient(floor(sin(b) + 0.377)).named("mask")),
      OP(a * ((b < 0.231) & (a >= -0.517)) + ((b <= -0.713) | (a == 7.77)) - (a != 8.88)),
      OP(astype(astype(a, Dtype::f64), a.dtype()) * astype(astype(b > 0.0613, Dtype::f32), a.dtype())),
      OP(apply_custom_op(a, b))};
  return ops;
}

const std::vector<RandomOp>& get_all_ops() {
  static const std::vector<RandomOp> other_ops{
      OP(mean(a)), OP(mean(a, axis, true)), OP(sum(a, axis) / std::max<Index>(get_length(a, axis), 1)),
      OP(mean(a, {0, -1})), OP(a - mean(a, {-2, -1}, true)), OP(max_of(a, axis)), OP(max_of(a, {0, -1}, true)),
      OP(min_of(a)), OP(min_of(a, axis, true)), OP(variance(a, axis)), OP(stddev(a + atan(b), axis, true)),
      OP(norm(a + 0.0731, axis) / 10), OP(logsumexp(a, axis, true)), OP(softmax(a, axis)), OP(log_softmax(a, axis)),
      OP(cumsum(a, axis) / std::max<Index>(get_length(a, axis), 1)),
      OP(a * one_hot(argmax(a + linspace(0, 0.0319, get_length(a, -1), a.dtype()), -1), get_length(a, -1))),

      OP(transpose(a)), OP(transpose(a, axis, -1)), OP(reshape(a, {-1, 1})), OP(reshape_to_matrix(a)), OP(a[0]),
      OP(slice(a, 1, -1, axis)), OP(concat({a, a * b}, axis)), OP(stack({a, a * 2}, axis)), OP(a.size() == 0 ? a : take(a, {0, 0, 0}, axis)),
      OP(take(a, Random(2).permutation(get_length(a, 0)))), OP(broadcast_to(b, a.shape()) * a),

      OP(matmul(a, b) / get_length(a, -1)),
      OP(matmul(a, repeat_to_shape(b, {get_length(a, -1), 5})) / 4 + repeat_to_shape(c, {5})),
      OP(matmul(a, transpose(repeat_to_shape(b, {9, get_length(a, -1)}))) / 4),
      OP(matmul(reshape_to_matrix(a), repeat_to_shape(b, {get_length(a, -1)})) / 4),
      OP(matmul(repeat_to_shape(b, {3, get_length(a, -2)}), a) / get_length(a, -2)),
      OP(matmul(transpose(a, -1, -2), a + b) / get_length(a, -2)),
      OP(cholesky(make_gram_matrix(a))), OP(log_det(make_gram_matrix(a)) / 10), OP(diagonal(make_gram_matrix(a))),
      OP(solve(make_gram_matrix(a), transpose(reshape_to_matrix(a)))),
      OP(solve_lower(make_gram_matrix(a), transpose(reshape_to_matrix(a * b)))),

      OP(conv2d(reshape_to_images(a), repeat_to_shape(b, {2, reshape_to_images(a).shape()[1], 3, 3}), {1, 1}) / 9),
      OP(conv2d(reshape_to_images(a), repeat_to_shape(b, {3, reshape_to_images(a).shape()[1], 1, 2}), {2, 0}) / 3),
      OP(max_pool(a + linspace(0, 0.0213, get_length(a, -1), a.dtype()), 2)), OP(max_pool(a, 3)), OP(average_pool(a, 2)),
      OP(layer_norm(a + linspace(0, 3, get_length(a, -1), a.dtype()))), OP(apply_attention(a, b, true, {})),
      OP(apply_attention(a, b, false, Random(3).uniform({get_length(a, -2)}) < 0.7)), OP(dropout(a, 0.25, Random(4))),
      OP(a * astype(Random(5).categorical(zeros({get_length(a, -1), 3})), a.dtype()) + Random(6).normal(a.shape(), a.dtype())),

      OP(mse(a, a * b) + mae(a, a * b + 0.0271) + huber(a, a - b)),
      OP(binary_cross_entropy(a, sigmoid(replace_nan(a * b)))), OP(cross_entropy(a, make_labels(a))),
      OP(apply_custom_tensor_op(a))};
  static const std::vector<RandomOp> ops = [] {
    std::vector<RandomOp> all = get_elementwise_ops();
    all.append_range(other_ops);
    return all;
  }();
  return ops;
}
// clang-format on

Value RandomGraphGenerator::draw_node() {
  const Index first = draw_index(std::ssize(nodes_)), second = draw_index(std::ssize(nodes_));
  return nodes_[std::max(first, second)];
}

bool RandomGraphGenerator::try_op(const RandomOp& op, const Value& a) {
  constexpr Index max_size = 400'000;
  const Value b = nodes_[draw_index(std::ssize(nodes_))], c = draw_node();
  const Index axis = draw_index(std::max<Index>(std::ssize(a.shape()), 1));
  Shape joint_shape(8, 1);  // Broadcasting a column with a row could exhaust memory.
  for (const Value& x : {a, b, c}) {
    for (Index offset = 1; offset <= std::min<Index>(std::ssize(x.shape()), 8); ++offset) {
      joint_shape.end()[-offset] = std::max(joint_shape.end()[-offset], x.shape().end()[-offset]);
    }
  }
  if (count_elements(joint_shape, "test") > max_size) return false;
  try {
    const Value result = op.apply(a, b, c, axis);
    if (result.size() <= max_size) nodes_.push_back(result);
    return result.size() <= max_size;
  } catch (const Error&) {
    return false;
  }
}

bool RandomGraphGenerator::try_random_op(const std::vector<RandomOp>& ops, const Value& a) {
  return try_op(ops[draw_index(std::ssize(ops))], a);
}

Value RandomGraphGenerator::generate_graph(int count) {
  for (int i = 0; i < count; ++i) try_random_op(get_all_ops(), draw_node());
  const Value last = nodes_.back() + sum(draw_node()), other = draw_node();
  return other.size() > 0 ? last + mean(other) : last;
}

Value RandomGraphGenerator::generate_graph_around(const RandomOp& op, int count) {
  const Index input_count = std::ssize(nodes_);
  // This gives a lower-rank operand a large gradient, and gives the op a producer to be tiled with.
  const Value large = nodes_.back() + nodes_[draw_index(input_count - 1)];
  nodes_.push_back(large);
  for (int attempt = 0; !try_op(op, large); ++attempt) REQUIRE_MESSAGE(attempt < 100, "the op takes no operands");
  const Value result = nodes_.back();
  for (int i = 0; i < count; ++i) try_random_op(i % 2 == 0 ? get_elementwise_ops() : get_all_ops(), nodes_.back());
  // Each element gets a distinct weight, scaled so that the gradients have a norm near 1.
  Value total = 0;
  for (const Value& x : {result, nodes_.back(), draw_node()}) {
    total += sum(x * (Random(7).uniform(x.shape(), x.dtype()) - 0.5)) / std::sqrt(std::max<Index>(x.size(), 1));
  }
  return total;
}

Value RandomGraphGenerator::generate_loop(Index count) {
  const auto body_seed = static_cast<unsigned>(engine_());
  const Index stride = 1 + draw_index(2), period = 2 + draw_index(40), input_count = std::ssize(nodes_);
  Value total = 0, carried = nodes_[0];
  for (Index i = 0; i < count; ++i) {
    RandomGraphGenerator body(
        body_seed + (i % period == 0),
        {nodes_[0], nodes_[1][i], nodes_[1][(i * stride + 1) % count], nodes_[2 + i % (input_count - 2)], carried,
         astype(0.1 * double(i % 7), nodes_[0].dtype())});
    for (int step = 0; step < 6; ++step) body.try_random_op(get_elementwise_ops(), body.draw_node());
    if (stride == 1) carried = sin(nodes_[1][i]);
    i % 3 == 0 ? total -= body.nodes_.back() : total += body.nodes_.back() + carried;
  }
  return total;
}

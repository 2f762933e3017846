// Random graphs over every op of the library.
#pragma once

#include <random>

#include "helpers.hpp"

/// An op is applied to three earlier nodes. It keeps its result near the magnitude of its operands, and keeps its
/// non-differentiable points away from 0, where cancellation puts many elements.
struct RandomOp {
  std::string name;
  Value (*apply)(const Value& a, const Value& b, const Value& c, Index axis);
};
const std::vector<RandomOp>& get_elementwise_ops();
/// The elementwise ops, and then all others.
const std::vector<RandomOp>& get_all_ops();

/// Builds a graph from its inputs by random ops on earlier nodes, so that nodes are shared and shapes broadcast.
class RandomGraphGenerator {
 public:
  RandomGraphGenerator(unsigned seed, Values inputs) : engine_(seed), nodes_(std::move(inputs)) {}

  /// Tries `count` ops, and returns the newest node plus reductions of two others.
  Value generate_graph(int count);
  /// A scalar that depends on `op`, applied to the last input, and on `count` random ops before and after that.
  Value generate_graph_around(const RandomOp& op, int count);
  /// A loop over scalars, whose body is the same small random graph, with some irregular iterations.
  Value generate_loop(Index count);

 private:
  Index draw_index(Index count) { return static_cast<Index>(engine_() % count); }
  Value draw_node();
  /// False if the op does not take operands of these shapes, or if its result would be too large.
  bool try_op(const RandomOp& op, const Value& a);
  bool try_random_op(const std::vector<RandomOp>& ops, const Value& a);

  std::mt19937 engine_;
  Values nodes_;
};

// Ops for images and sequences. Layouts and conventions are PyTorch's.
//   images              convolution and pooling; their kernels are in engine/kernels/windows
//   sequences, gelu     layer norm and attention; the GELU activation
#pragma once

#include "../../engine/node.hpp"

namespace backflow {

struct ConvOptions {
  Index stride = 1;
  Index padding = 0;  // The number of zeros added on each side.
};

/// x is [n, in, h, w] and the weight [out, in, kh, kw]. As is usual, the kernel is not flipped.
Value conv2d(const Value& x, const Value& weight, const ConvOptions& options = {});

/// These pool non-overlapping square windows of the last two axes. Remaining rows and columns are dropped.
/// Of tied maxima, the first gets the entire gradient.
Value max_pool(const Value& x, Index size);
Value average_pool(const Value& x, Index size);

/// Normalizes the last axis to mean 0 and variance 1, with 1e-5 added to the variance.
Value layer_norm(const Value& x);
/// x Φ(x), where Φ is the standard normal CDF.
Value gelu(Value x);

struct AttentionOptions {
  bool causal = false;  // Query i attends only to the keys up to i.
  /// It is broadcast to [..., queries, keys], and must be finite and not negative. A query attends only to the keys
  /// where it is not 0, and gives zeros if there are none.
  Value mask{};
};

/// softmax(q kᵀ / √width) v, on [..., time, width].
Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options = {});

}  // namespace backflow

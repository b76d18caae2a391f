// The shapes and attributes of Conv and Linear, which add a bias and a residual to their sums and
// then apply an activation.
#pragma once

#include "common/activation.h"
#include "sdk/call.h"
#include "sdk/node.h"

namespace spokert::ops {

// The activation of a node of the `spokert` domain, and that which an ONNX node is.
Activation fused_activation(const Node& node);
Activation own_activation(const Node& node);

// Throws unless input 2 is left out, or has an element for each along the last axis of the sums.
void check_bias(const Call& call, const Shape& sums);

// The shape of ONNX's weights: [outputs, inputs of one group, kernel...].
struct Filter {
  int64_t groups, outputs, group_inputs, taps;

  int64_t inputs() const { return groups * group_inputs; }
  int64_t group_outputs() const { return outputs / groups; }
};

// Throws if no convolution has such weights.
Filter read_filter(const Shape& weights, int64_t groups);
inline Shape kernel_of(const Shape& weights) { return {weights.begin() + 2, weights.end()}; }
// Throws unless input 0 has that many channels, on its last axis.
void check_channels(const Call& call, int64_t expected);

struct Linear {
  Shape shape;
  int64_t rows, depth, columns;
};

// Throws if inputs 0 and 1 cannot be multiplied.
Linear resolve_linear(const Call& call, bool transposed);

}  // namespace spokert::ops

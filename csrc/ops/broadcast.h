// NumPy's broadcasting, as a walk over the result.
#pragma once

#include <utility>
#include <vector>

#include "common/tensor.h"

namespace spokert::ops {

struct Broadcast {
  // A stride is zero where the operand is repeated.
  struct Axis {
    int64_t extent, a_stride, b_stride;
  };

  Shape shape;
  int64_t count;
  // Innermost first, and never empty. Neighbours are merged wherever both operands allow it, so
  // the innermost axis, a "row", is as long as it can be, and its strides are 0 or 1.
  std::vector<Axis> axes;

  // Where the result's element `index` comes from in each operand.
  std::pair<int64_t, int64_t> offsets(int64_t index) const;
};

// Throws if the shapes do not broadcast.
Broadcast broadcast(const Shape& a, const Shape& b);

// The shape of the result. Throws if the operands do not broadcast.
Shape broadcast_shape(const SpkTensor* operands, size_t count);

// Broadcast's axes for up to three operands, each of which must broadcast to `shape`. It allocates
// nothing, which matters to a kernel that adds two scalars.
struct BroadcastAxes {
  static constexpr size_t kMaxOperands = 3;
  // Each axis at least doubles an element count that fits in 63 bits.
  static constexpr size_t kMaxRank = 64;

  struct Axis {
    int64_t extent, strides[kMaxOperands];
  };

  BroadcastAxes(const Shape& shape, const SpkTensor* operands, size_t count);

  size_t rank = 0;
  Axis axes[kMaxRank];
};

}  // namespace spokert::ops

// The provider's operators, by family, and what the families share.
#pragma once

#include "ops/broadcast.h"
#include "providers/cann/launch.h"
#include "sdk/kernel.h"

namespace spokert::cann {

using Operators = std::vector<Operator<Device>>;

constexpr DtypeSet kNpuFloats = kFloat32 | kFloat16;

Operators elementwise_operators();
Operators normalization_operators();
Operators product_operators();
Operators window_operators();

// The shapes of a broadcast with neighbouring axes merged, since ACL limits the rank.
struct MergedShapes {
  explicit MergedShapes(const ops::Broadcast& broadcast);

  Shape a, b, y;
};

// Launches a binary operator that broadcasts. `y` has the shape of the result, and may be empty.
void combine(Device& device, const char* type, const Tensor& a, const Tensor& b, const Tensor& y,
             const std::vector<Attribute>& attributes = {});
void convert(Device& device, const Tensor& x, const Tensor& y);

template <size_t kRank>
bool has_ranks_up_to(const Node& node) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.input(i).rank > static_cast<int32_t>(kRank)) return false;
  }
  return true;
}

}  // namespace spokert::cann

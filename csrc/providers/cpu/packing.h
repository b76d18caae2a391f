// Lays out the right-hand side of a product in the panels that simd::Block describes.
#pragma once

#include <functional>
#include <optional>

#include "providers/cpu/device.h"

namespace spokert::cpu {

// Yields memory for a tensor of floats: the session's for a constant, and a call's otherwise.
using Allocate = std::function<float*(const Shape&)>;

// `count` matrices of `depth` x `columns`, end to end.
struct Matrices {
  const float* data;
  int64_t count, depth, columns;
  bool transposed;  // each is stored as columns x depth
  // A transposed one may be a convolution's weights, whose depth is [channel, tap]. The panels' is
  // then [tap, channel], as a channels-last window's is.
  int64_t taps = 1;
  // From one stored row to the next, if they are not contiguous. Only `pack_panel` reads it.
  std::optional<int64_t> stride = std::nullopt;
};

struct Panels {
  float* data;
  int64_t depth, columns, matrix_stride;
};

Panels pack(Device& device, const Matrices& matrices, const Allocate& allocate);

// One panel, of `width` columns from `first` on, of the first matrix.
void pack_panel(const Matrices& matrices, int64_t first, int64_t width, float* panel);
// The width of the panel that starts at column `first`.
int64_t panel_width(const Device& device, int64_t columns, int64_t first);

// Compiles a kernel that needs input 1 in another form. `prepare(tensor, allocate)` makes that
// form: now for a constant, whose own data may then be freed, and otherwise in each call.
template <typename Prepare, typename Body>
Kernel with_weights(Device& device, const Node& node, Prepare prepare, Body body) {
  if (!node.input(1).data) {
    return [prepare, body](const Call& call) {
      body(call, prepare(call.tensor(1), [&](const Shape& s) { return call.scratch<float>(s); }));
    };
  }
  const Allocate keep = [&](const Shape& s) { return device.weights.allocate(element_count(s)); };
  return Kernel([weights = prepare(node.input(1), keep), body](const Call& call) {
           body(call, weights);
         })
      .using_input(1, SPK_USE_SHAPE);
}

}  // namespace spokert::cpu

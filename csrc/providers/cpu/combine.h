// A broadcast on one thread, for the uncommon forms of a kernel's last step.
#pragma once

#include "ops/broadcast.h"

namespace spokert::cpu {

// y = function(a, b). y may be an operand that has its shape.
template <typename T, typename Function>
void combine(const ops::Broadcast& walk, const T* a, const T* b, T* y, Function function) {
  const auto [length, a_stride, b_stride] = walk.axes.front();
  for (int64_t first = 0; first < walk.count; first += length) {
    const auto [in_a, in_b] = walk.offsets(first);
    for (int64_t i = 0; i < length; ++i) {
      y[first + i] = function(a[in_a + i * a_stride], b[in_b + i * b_stride]);
    }
  }
}

}  // namespace spokert::cpu

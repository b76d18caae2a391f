// Rotate: the rotary embedding of X, which is [batch, head, position, feature].
//
// The cosines and the sines are [batch, 1, position, pair], where the batch and the position may
// broadcast. Pair i is features i and i + pairs or, if `interleaved`, 2i and 2i + 1. Further
// features are copied.
#include <algorithm>

#include "providers/cpu/device.h"

namespace spokert::cpu {
namespace {

enum Input { kX, kCos, kSin };

template <int kStep>
void rotate_row(const float* x, const float* cos, const float* sin, int64_t pairs,
                float* __restrict y) {
  const int64_t apart = kStep == 1 ? pairs : 1;
  for (int64_t i = 0; i < pairs; ++i) {
    const float real = x[i * kStep], imaginary = x[i * kStep + apart];
    y[i * kStep] = real * cos[i] - imaginary * sin[i];
    y[i * kStep + apart] = imaginary * cos[i] + real * sin[i];
  }
}

Kernel rotate(Device& device, const Node& node) {
  const auto turn = node.flag("interleaved") ? rotate_row<2> : rotate_row<1>;
  return [&device, turn](const Call& call) {
    const Shape x = call.shape(kX), angles = call.shape(kCos);
    const auto broadcasts = [&](int axis) { return angles[axis] == 1 || angles[axis] == x[axis]; };
    if (x.size() != 4 || angles.size() != 4 || call.shape(kSin) != angles || !broadcasts(0) ||
        angles[1] != 1 || !broadcasts(2) || 2 * angles[3] > x[3]) {
      refuse("cosines of shape ", angles, " and sines of shape ", call.shape(kSin),
             " cannot rotate heads of shape ", x);
    }
    float* y = call.output<float>(0, x);
    if (!y) return;
    const int64_t pairs = angles[3], width = x[3];
    device.pool.for_ranges(x[0] * x[1] * x[2], width, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t batch = angles[0] == 1 ? 0 : row / (x[1] * x[2]);
        const int64_t at = (batch * angles[2] + row % angles[2]) * pairs;
        const float* from = call.input<float>(kX) + row * width;
        turn(from, call.input<float>(kCos) + at, call.input<float>(kSin) + at, pairs,
             y + row * width);
        std::copy(from + 2 * pairs, from + width, y + row * width + 2 * pairs);
      }
    });
  };
}

}  // namespace

Operators rotary_operators() {
  return {{{"spokert.Rotate", 1, 1, "T T T -> T", kFloat32}, rotate}};
}

}  // namespace spokert::cpu

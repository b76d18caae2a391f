#include "providers/cpu/packing.h"

#include <algorithm>
#include <cstring>

#include "common/arithmetic.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {
namespace {

using Quad = float __attribute__((vector_size(16), aligned(alignof(float))));
using Order = int32_t __attribute__((vector_size(16)));

// Four rows of four, `stride` apart, become four columns: to[i][at] onwards.
void transpose_quad(const float* from, int64_t stride, float* const* to, int64_t at) {
  const auto row = [&](int i) -> Quad { return *reinterpret_cast<const Quad*>(from + i * stride); };
  for (int half = 0; half < 2; ++half) {
    const Order pairs = Order{0, 4, 1, 5} + 2 * half;
    const Quad upper = __builtin_shuffle(row(0), row(1), pairs);
    const Quad lower = __builtin_shuffle(row(2), row(3), pairs);
    *reinterpret_cast<Quad*>(to[2 * half] + at) =
        __builtin_shuffle(upper, lower, Order{0, 1, 4, 5});
    *reinterpret_cast<Quad*>(to[2 * half + 1] + at) =
        __builtin_shuffle(upper, lower, Order{2, 3, 6, 7});
  }
}

void pack_transposed(const float* from, int64_t stride, int64_t depth, int64_t taps,
                     int64_t columns, int64_t width, float* panel) {
  const int64_t channels = depth / taps;
  int64_t channel = 0, tap = 0;
  for (int64_t k = 0; k < depth; k += 4) {
    const int64_t rows = std::min<int64_t>(4, depth - k);
    float* to[4];
    for (int64_t i = 0; i < rows; ++i) {
      to[i] = panel + (tap * channels + channel) * width;
      if (++tap == taps) tap = 0, ++channel;
    }
    int64_t n = 0;
    for (; rows == 4 && n + 4 <= columns; n += 4)
      transpose_quad(from + n * stride + k, stride, to, n);
    for (; n < columns; ++n) {
      for (int64_t i = 0; i < rows; ++i) to[i][n] = from[n * stride + k + i];
    }
  }
}

}  // namespace

void pack_panel(const Matrices& from, int64_t first, int64_t width, float* panel) {
  const int64_t columns = std::min(width, from.columns - first);
  if (columns < width) std::fill_n(panel, from.depth * width, 0.0f);
  const int64_t stride = from.stride.value_or(from.transposed ? from.depth : from.columns);
  if (from.transposed) {
    pack_transposed(from.data + first * stride, stride, from.depth, from.taps, columns, width,
                    panel);
    return;
  }
  for (int64_t k = 0; k < from.depth; ++k) {
    std::memcpy(panel + k * width, from.data + k * stride + first, columns * sizeof(float));
  }
}

int64_t panel_width(const Device& device, int64_t columns, int64_t first) {
  return std::min(device.simd.panel_width, round_up(columns - first, device.simd.lanes));
}

Panels pack(Device& device, const Matrices& from, const Allocate& allocate) {
  const int64_t padded = round_up(from.columns, device.simd.lanes);
  const Panels panels{allocate({from.count, from.depth, padded}), from.depth, from.columns,
                      from.depth * padded};
  if (from.depth == 0) return panels;
  const int64_t full = device.simd.panel_width, across = divide_up(from.columns, full);
  device.pool.for_ranges(from.count * across, from.depth * full, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t matrix = i / across, first = i % across * full;
      Matrices one = from;
      one.data += matrix * from.depth * from.columns;
      pack_panel(one, first, panel_width(device, from.columns, first),
                 panels.data + matrix * panels.matrix_stride + first * from.depth);
    }
  });
  return panels;
}

}  // namespace spokert::cpu

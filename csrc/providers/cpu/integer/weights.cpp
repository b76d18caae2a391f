#include "providers/cpu/integer/weights.h"

#include <algorithm>
#include <cstring>

#include "common/arithmetic.h"

namespace spokert::cpu {
namespace {

using simd::kStep;

template <typename T>
T* allocate_as(const Allocate& allocate, int64_t count) {
  return reinterpret_cast<T*>(allocate({divide_up(count * sizeof(T), sizeof(float))}));
}

// `from` is the first of `columns` columns, and each of its rows has `stride` elements.
void pack_rows(const uint8_t* from, int64_t stride, int64_t depth, int64_t columns, int64_t width,
               uint8_t flip, uint8_t* __restrict panel) {
  int64_t k = 0;
  for (; k + kStep <= depth; k += kStep, from += kStep * stride, panel += kStep * width) {
    for (int64_t n = 0; n < columns; ++n) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kStep; ++i) panel[n * kStep + i] = from[i * stride + n] ^ flip;
    }
  }
  for (int64_t i = 0; k + i < depth; ++i) {
    for (int64_t n = 0; n < columns; ++n) panel[n * kStep + i] = from[i * stride + n] ^ flip;
  }
}

// Each column is contiguous, as [channel, tap]. The panel's depth is [tap, channel].
void pack_columns(const uint8_t* from, int64_t depth, int64_t taps, int64_t columns, int64_t width,
                  uint8_t flip, uint8_t* panel) {
  const int64_t channels = depth / taps;
  std::vector<uint8_t> buffer(round_up(depth, kStep));
  uint8_t* __restrict column = buffer.data();
  for (int64_t n = 0; n < columns; ++n, from += depth) {
    if (taps == 1) {
      for (int64_t k = 0; k < depth; ++k) column[k] = from[k] ^ flip;
    }
    for (int64_t tap = 0; taps > 1 && tap < taps; ++tap) {
      for (int64_t c = 0; c < channels; ++c)
        column[tap * channels + c] = from[c * taps + tap] ^ flip;
    }
    for (int64_t k = 0; k < depth; k += kStep) {
      std::memcpy(panel + k * width + n * kStep, column + k, kStep);
    }
  }
}

}  // namespace

IntegerWeights::IntegerWeights(Device& device, const ByteMatrices& from, const Allocate& allocate)
    : count(from.count),
      depth(from.depth),
      columns(from.columns),
      steps(divide_up(depth, kStep)),
      padded_columns(round_up(columns, device.integers.panel_width)),
      shift(from.tensor.dtype == SPK_UINT8 ? -128 : 0),
      panels(count * padded_columns / device.integers.panel_width, {nullptr, 1, nullptr, 0}),
      column_sums(count * padded_columns) {
  if (depth == 0 || panels.empty()) return;
  const simd::IntegerKernels& kernels = device.integers;
  const int64_t width = kernels.panel_width, size = steps * kStep * width;
  const int64_t across = padded_columns / width;
  uint8_t* memory = allocate_as<uint8_t>(allocate, element_count({count, across, size}));
  std::vector<std::vector<simd::Spill>> spills(panels.size());
  device.pool.for_ranges(panels.size(), size, [&](int64_t begin, int64_t end) {
    const std::vector<uint8_t> ones(steps * kStep, 1);
    const std::vector<int32_t> zeros(width);
    std::vector<simd::Spill> found(kernels.prevent_overflow ? 4 * steps : 0);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % across * width, used = std::min(width, columns - first);
      const auto* data =
          static_cast<const uint8_t*>(from.tensor.data) + i / across * depth * columns;
      uint8_t* panel = memory + i * size;
      if (used < width || depth % kStep) std::memset(panel, 0, size);
      if (from.transposed) {
        pack_columns(data + first * depth, depth, from.taps, used, width, shift, panel);
      } else {
        pack_rows(data + first, columns, depth, used, width, shift, panel);
      }
      panels[i].weights = reinterpret_cast<int8_t*>(panel);
      if (kernels.prevent_overflow) kernels.prevent_overflow(panels[i], steps, found.data());
      spills[i].assign(found.begin(), found.begin() + panels[i].spill_count);

      const uint8_t* row = ones.data();
      kernels.multiply({&row,
                        1,
                        steps,
                        &panels[i],
                        width,
                        zeros.data(),
                        nullptr,
                        nullptr,
                        simd::IntegerBlock::kSums,
                        nullptr,
                        nullptr,
                        nullptr,
                        {},
                        0,
                        &column_sums[i * width],
                        0});
    }
  });
  int64_t total = 0;
  for (const simd::IntegerPanel& panel : panels) total += panel.spill_count;
  simd::Spill* kept = total ? allocate_as<simd::Spill>(allocate, total) : nullptr;
  for (size_t i = 0; i < panels.size(); ++i) {
    panels[i].spills = kept;
    kept = std::copy(spills[i].begin(), spills[i].end(), kept);
  }
}

}  // namespace spokert::cpu

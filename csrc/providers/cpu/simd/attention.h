// The parts of attention that are no plain matrix product.
#pragma once

#include "providers/cpu/simd/rows.h"

namespace spokert::cpu::simd {
namespace {

// For x up to 0. A result that float32 could hold only as a subnormal is zero: beside the largest
// weight, which is 1, it would change no sum, and would slow the next product down.
SPK_INLINE Vector attention_weight(Vector x) {
  constexpr float kLowest = -87;
  const auto [excess, n] = split_exp(at_least(x, splat(kLowest)));
  const Vector power = x < kLowest ? Vector{} : power_of_two(n);
  return excess * power + power;
}

Kernels::Weights weigh_scores(float* x, int64_t count, float scale, const float* bias) {
  Vector highest[2] = {splat(-kInfinity), splat(-kInfinity)};
  int64_t i = 0;
  const auto adjust = [&](int64_t at, Vector& high) {
    const Vector score = load(x + at) * scale + (bias ? load(bias + at) : Vector{});
    store(x + at, score);
    high = at_least(high, score);
  };
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    adjust(i, highest[0]);
    adjust(i + kLanes, highest[1]);
  }
  for (; i + kLanes <= count; i += kLanes) adjust(i, highest[0]);
  const auto larger = [](Vector a, Vector b) { return at_least(a, b); };
  float largest = fold(larger(highest[0], highest[1]), larger);
  for (; i < count; ++i) {
    x[i] = x[i] * scale + (bias ? bias[i] : 0);
    largest = x[i] > largest ? x[i] : largest;
  }
  const float shift = largest == -kInfinity ? 0 : largest;
  const auto weight = [=](Vector score) { return attention_weight(score - shift); };
  return {largest, sum_row(x, count, -kInfinity, x, weight)};
}

template <int kVectors>
SPK_INLINE void mix_columns(const float* weights, const float* rows, int64_t stride, int64_t count,
                            float* y) {
  Vector sums[kVectors] = {};
  for (int64_t i = 0; i < count; ++i, rows += stride) {
    SPK_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] += weights[i] * load(rows + v * kLanes);
  }
  SPK_UNROLL for (int v = 0; v < kVectors; ++v) store(y + v * kLanes, sums[v]);
}

void mix_rows(const float* weights, const float* rows, int64_t stride, int64_t count, int64_t width,
              float* y) {
  const auto mix = [&](auto columns, int64_t vectors) {
    cover(width, vectors * kLanes,
          [&](int64_t at) { columns(weights, rows + at, stride, count, y + at); });
  };
  if (width % (8 * kLanes) == 0) return mix(mix_columns<8>, 8);
  if (width >= 4 * kLanes) return mix(mix_columns<4>, 4);
  if (width >= kLanes) return mix(mix_columns<1>, 1);
  Vector sum{};
  for (int64_t i = 0; i < count; ++i) sum += weights[i] * load_part(rows + i * stride, width);
  store_part(y, sum, width);
}

}  // namespace
}  // namespace spokert::cpu::simd

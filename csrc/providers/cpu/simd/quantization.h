// Quantisation of a whole tensor to bytes.
#pragma once

#include "providers/cpu/simd/kernels.h"
#include "providers/cpu/simd/vector.h"

namespace spokert::cpu::simd {
namespace {

Kernels::Bounds bounds_with_zero(const float* x, int64_t count) {
  Vector low{}, high{}, invalid{};
  const auto include = [&](Vector v) {
    low = at_most(low, v);
    high = at_least(high, v);
    invalid = Vector(Integers(invalid) | (v != v));  // All bits set are a NaN.
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) include(load(x + i));
  if (i < count) include(load_part(x + i, count - i));
  const float zero_or_nan = sum_of(invalid);
  return {fold(low, [](Vector a, Vector b) { return at_most(a, b); }) + zero_or_nan,
          fold(high, [](Vector a, Vector b) { return at_least(a, b); }) + zero_or_nan};
}

void quantize(const float* x, int64_t count, float scale, float zero, Kernels::Bounds limits,
              uint8_t* y) {
  using Bytes = uint8_t __attribute__((vector_size(sizeof(Vector))));
  constexpr float kRounder = 3 << 22;  // A sum with this is an integer, in its lowest bits.
  Bytes lowest{};
  SPK_UNROLL for (int i = 0; i < kLanes; ++i) lowest[i] = i * sizeof(float);
  const auto write = [&](Vector v, int64_t at, int64_t length) {
    const Vector sum = clamp(v / scale, limits.low - zero, limits.high - zero) + kRounder + zero;
    const Bytes packed = __builtin_shuffle(Bytes(sum == sum ? sum : Vector{}), lowest);
    __builtin_memcpy(y + at, &packed, length);
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) write(load(x + i), i, kLanes);
  if (i < count) write(load_part(x + i, count - i), i, count - i);
}

}  // namespace
}  // namespace spokert::cpu::simd

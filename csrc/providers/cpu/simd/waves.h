// Sine and cosine.
#pragma once

#include "providers/cpu/simd/activations.h"

namespace spokert::cpu::simd {
namespace {

// sin(x + quarters * pi / 2). Whole half turns are taken off in double precision, so that a result
// near zero keeps its digits.
template <int kQuarters>
SPK_INLINE Vector shifted_sine(Vector x) {
  using Doubles = double __attribute__((vector_size(2 * sizeof(Vector))));
  constexpr float kRounder = 3 << 22, kPhase = kQuarters / 2.0f;
  const Vector shifted = x * 0.318309886f + kPhase + kRounder;
  const Doubles half_turns = __builtin_convertvector(shifted - kRounder - kPhase, Doubles);
  const Doubles rest = __builtin_convertvector(x, Doubles) - half_turns * 3.141592653468251 -
                       half_turns * 1.2154201013012384e-10;  // pi, in two parts
  const Vector r = __builtin_convertvector(rest, Vector);
  const Vector series = polynomial(r * r, 1.0f / 6227020800, -1.0f / 39916800, 1.0f / 362880,
                                   -1.0f / 5040, 1.0f / 120, -1.0f / 6, 1.0f);
  return Vector(Bits(r * series) ^ Bits(shifted) << 31);
}

template <int kQuarters>
void wave(const float* x, int64_t count, float* y) {
  constexpr float kLargest = 1e5f;  // Beyond it, float32 cannot count the half turns well enough.
  map(x, count, y, [](Vector v) {
    Vector result = shifted_sine<kQuarters>(v);
    if (sum_of(magnitude(v) > kLargest ? splat(1) : Vector{}) == 0) return result;
    for (int i = 0; i < kLanes; ++i) {
      if (__builtin_fabsf(v[i]) <= kLargest) continue;
      result[i] = kQuarters ? __builtin_cosf(v[i]) : __builtin_sinf(v[i]);
    }
    return result;
  });
}

}  // namespace
}  // namespace spokert::cpu::simd

// A vector of SPOKERT_LANES floats, in the compiler's own portable types.
//
// Everything in this folder's headers, but for kernels.h and integer_kernels.h, is private to one
// build of level.cpp or integer_level.cpp.
#pragma once

#include <cstdint>

#define SPK_INLINE inline __attribute__((always_inline))
#define SPK_UNROLL _Pragma("GCC unroll 16")

namespace spokert::cpu::simd {
namespace {

constexpr int64_t kLanes = SPOKERT_LANES;
constexpr float kInfinity = __builtin_inff();

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(sizeof(Vector))));
using Bits = uint32_t __attribute__((vector_size(sizeof(Vector))));
using Unaligned = float __attribute__((vector_size(sizeof(Vector)), aligned(alignof(float))));

SPK_INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

SPK_INLINE Vector splat(float x) { return x - Vector{}; }
SPK_INLINE Vector load(const float* from) { return *reinterpret_cast<const Unaligned*>(from); }
SPK_INLINE void store(float* to, Vector x) { *reinterpret_cast<Unaligned*>(to) = x; }

// Four bytes, in every lane.
SPK_INLINE Bits splat_word(const uint8_t* from) {
  uint32_t word;
  __builtin_memcpy(&word, from, sizeof word);
  return Bits{} + word;
}

// The address may pass the end of the data, where a prefetch does nothing.
SPK_INLINE void prefetch_ahead(const void* data, uintptr_t bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(data) + bytes));
}

// The first `count` lanes, for the end of a row.
inline Vector load_part(const float* from, int64_t count, float rest = 0) {
#if defined(__AVX2__) && SPOKERT_LANES == 8
  const Integers is_wanted = Integers{0, 1, 2, 3, 4, 5, 6, 7} < int32_t(count);
  return is_wanted ? __builtin_ia32_maskloadps256(reinterpret_cast<const Vector*>(from), is_wanted)
                   : splat(rest);
#else
  Vector x = splat(rest);
  __builtin_memcpy(&x, from, count * sizeof(float));
  return x;
#endif
}
inline void store_part(float* to, Vector x, int64_t count) {
#if defined(__AVX2__) && SPOKERT_LANES == 8
  // In pieces, since AMD's masked store is slow.
  if (count == kLanes) return store(to, x);
  auto part = __builtin_ia32_vextractf128_ps256(x, 0);
  if (count & 4) {
    __builtin_memcpy(to, &part, 4 * sizeof(float));
    to += 4, part = __builtin_ia32_vextractf128_ps256(x, 1);
  }
  if (count & 2) {
    __builtin_memcpy(to, &part, 2 * sizeof(float));
    to += 2, part = __builtin_ia32_movhlps(part, part);
  }
  if (count & 1) *to = part[0];
#else
  __builtin_memcpy(to, &x, count * sizeof(float));
#endif
}

// These keep a NaN in x.
SPK_INLINE Vector at_least(Vector x, Vector low) { return low > x ? low : x; }
SPK_INLINE Vector at_most(Vector x, Vector high) { return high < x ? high : x; }
SPK_INLINE Vector clamp(Vector x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high));
}

SPK_INLINE Vector magnitude(Vector x) { return Vector(Bits(x) & 0x7fffffff); }

// Combines the lanes pairwise.
template <typename Combine>
SPK_INLINE float fold(Vector x, Combine combine) {
  Integers lanes{};
  SPK_UNROLL for (int i = 0; i < kLanes; ++i) lanes[i] = i;
  SPK_UNROLL for (int half = kLanes / 2; half > 0; half /= 2) {
    x = combine(x, __builtin_shuffle(x, lanes ^ half));
  }
  return x[0];
}

SPK_INLINE float sum_of(Vector x) {
  return fold(x, [](Vector a, Vector b) { return a + b; });
}

// y[i] = function(x[i]).
template <typename Function>
SPK_INLINE void map(const float* x, int64_t count, float* y, Function function) {
  for (int64_t i = 0; i < count; i += kLanes) {
    if (__builtin_expect(i + kLanes <= count, true)) {
      store(y + i, function(load(x + i)));
    } else {
      store_part(y + i, function(load_part(x + i, count - i)), count - i);
    }
  }
}

// Calls `visit` with the start of each stretch of `width` in `count`, which is at least as long.
// The last overlaps its neighbour, so the work must be safe to repeat.
template <typename Visit>
SPK_INLINE void cover(int64_t count, int64_t width, Visit visit) {
  for (int64_t i = 0; i < count; i += width) visit(least(i, count - width));
}

}  // namespace
}  // namespace spokert::cpu::simd

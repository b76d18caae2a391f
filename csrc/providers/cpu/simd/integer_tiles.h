// A tile of an integer product, for the instruction sets that add products up in 32 bits.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "providers/cpu/simd/integer_kernels.h"
#include "providers/cpu/simd/vector.h"

namespace spokert::cpu::simd {
namespace {

// Each kind of `Sum` adds a step of a row, which is in every lane of `a`, times each lane of `b`.
#if defined(__AVX512VNNI__)
constexpr bool kTakesSigned = false;
constexpr int kIntegerVectors = 2;
struct Sum {
  Bits total;
  SPK_INLINE void add(Bits a, Bits b) {
    // In assembly, for the reason that `accumulate` in products.h is.
    Bits sum = total;
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    total = sum;
  }
  SPK_INLINE Bits result() const { return total; }
};
#elif defined(__ARM_FEATURE_DOTPROD)
constexpr bool kTakesSigned = true;
constexpr int kIntegerVectors = 4;
struct Sum {
  int32x4_t total;
  SPK_INLINE void add(Bits a, Bits b) { total = vdotq_s32(total, int8x16_t(a), int8x16_t(b)); }
  SPK_INLINE Bits result() const { return Bits(total); }
};
#elif defined(__aarch64__)
constexpr bool kTakesSigned = true;
constexpr int kIntegerVectors = 2;
struct Sum {
  int32x4_t low, high;  // two lanes for each column
  SPK_INLINE void add(Bits a, Bits b) {
    low = vpadalq_s16(low, vmull_s8(vget_low_s8(int8x16_t(a)), vget_low_s8(int8x16_t(b))));
    high = vpadalq_s16(high, vmull_high_s8(int8x16_t(a), int8x16_t(b)));
  }
  SPK_INLINE Bits result() const { return Bits(vpaddq_s32(low, high)); }
};
#elif defined(__x86_64__) && SPOKERT_LANES == 4
constexpr bool kTakesSigned = false;
constexpr int kIntegerVectors = 2;
struct Sum {
  Bits total;
  SPK_INLINE void add(Bits a, Bits b) {
    const __m128i even = _mm_srai_epi16(_mm_slli_epi16(__m128i(b), 8), 8);
    total += Bits(_mm_madd_epi16(__m128i(a & 0x00ff00ff), even));
    total += Bits(_mm_madd_epi16(_mm_srli_epi16(__m128i(a), 8), _mm_srai_epi16(__m128i(b), 8)));
  }
  SPK_INLINE Bits result() const { return total; }
};
#else
constexpr bool kTakesSigned = false;
constexpr int kIntegerVectors = 2;
// What vpdpbusd does, for any machine.
struct Sum {
  Bits total;
  void add(const Bits& a, const Bits& b) {
    for (int shift = 0; shift < 32; shift += 8) {
      total += (a >> shift & 0xff) * Bits(Integers(b << (24 - shift)) >> 24);
    }
  }
  SPK_INLINE Bits result() const { return total; }
};
#endif

constexpr decltype(IntegerKernels::prevent_overflow) kPreventOverflow = nullptr;

// sums[row, vector] += the tile's products. `prefetch` covers the next panel, `stride` at a step.
template <int kRows>
void add_products(const uint8_t* const* rows, const IntegerPanel& panel, int64_t steps,
                  uintptr_t prefetch, uintptr_t stride, Bits* sums) {
  Sum tile[kRows][kIntegerVectors] = {};
  const auto* b = reinterpret_cast<const Bits*>(panel.weights);
  for (int64_t k = 0; k < steps * kStep; k += kStep, b += kIntegerVectors, prefetch += stride) {
    __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
    SPK_UNROLL for (int r = 0; r < kRows; ++r) {
      const Bits a = splat_word(rows[r] + k);
      SPK_UNROLL for (int v = 0; v < kIntegerVectors; ++v) tile[r][v].add(a, b[v]);
    }
  }
  SPK_UNROLL for (int r = 0; r < kRows; ++r) {
    SPK_UNROLL for (int v = 0; v < kIntegerVectors; ++v)* sums++ += tile[r][v].result();
  }
}

}  // namespace
}  // namespace spokert::cpu::simd

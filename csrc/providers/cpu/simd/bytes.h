// Converts between vectors of floats and quantised bytes.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "providers/cpu/simd/integer_kernels.h"
#include "providers/cpu/simd/vector.h"

namespace spokert::cpu::simd {
namespace {

using LaneBytes = uint8_t __attribute__((vector_size(kLanes)));

// For AVX2, GCC would convert these one lane at a time.
SPK_INLINE Integers widen(LaneBytes bytes) {
#if defined(__AVX2__) && SPOKERT_LANES == 8
  return Integers(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(int64_t(bytes))));
#else
  return __builtin_convertvector(bytes, Integers);
#endif
}

SPK_INLINE LaneBytes lowest_bytes(Bits lanes) {
#if defined(__AVX2__) && SPOKERT_LANES == 8
  const auto gathered = Bits(_mm256_shuffle_epi8(__m256i(lanes), _mm256_set1_epi32(0x0c080400)));
  return LaneBytes(__m256i(__builtin_shuffle(gathered, Bits{0, 4, 0, 4, 0, 4, 0, 4}))[0]);
#else
  return __builtin_convertvector(lanes, LaneBytes);
#endif
}

// Flipping the top bit of an int8 gives a uint8 that is 128 larger.
class ByteReader {
 public:
  explicit ByteReader(Quantization from)
      : flip_(from.is_signed ? 128 : 0), zero_(from.zero + flip_), scale_(from.scale) {}

  SPK_INLINE Vector operator()(const uint8_t* from, int64_t count) const {
    LaneBytes bytes{};
    __builtin_memcpy(&bytes, from, count);
    Vector x = __builtin_convertvector((widen(bytes) ^ flip_) - zero_, Vector) * scale_;
#ifdef __AVX2__
    asm("" : "+v"(x));  // The product is rounded, and not fused with a later sum.
#elif defined(__aarch64__)
    asm("" : "+w"(x));
#endif
    return x;
  }

 private:
  int32_t flip_, zero_;
  float scale_;
};

// Writes round(x) + zero, once x is within bounds that keep this in a byte.
SPK_INLINE void store_bytes(uint8_t* to, Vector x, int32_t zero, int64_t count) {
  constexpr float kRounder = 3 << 22;  // A sum with this is an integer, in its lowest bits.
  const LaneBytes bytes = lowest_bytes(Bits(x + kRounder) + uint32_t(zero));
  __builtin_memcpy(to, &bytes, count);
}

// Calls `visit(first, count)` for each vector. All counts but the last are constant.
template <typename Visit>
SPK_INLINE void for_each_vector(int64_t count, Visit visit) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, kLanes);
  if (i < count) visit(i, count - i);
}

void dequantize(const uint8_t* x, Quantization from, int64_t count, float* y) {
  const ByteReader read(from);
  for_each_vector(count, [&](int64_t i, int64_t lanes) __attribute__((always_inline)) {
    const Vector value = read(x + i, lanes);
    __builtin_memcpy(y + i, &value, lanes * sizeof(float));
  });
}

void add(const uint8_t* a, Quantization from_a, const uint8_t* b, Quantization from_b, float lowest,
         int64_t count, Quantization to, uint8_t* y) {
  const ByteReader read_a(from_a), read_b(from_b);
  const float least_code = (to.is_signed ? INT8_MIN : 0) - to.zero, high = least_code + UINT8_MAX;
  const float low = lowest / to.scale > least_code ? lowest / to.scale : least_code;
  for_each_vector(count, [&](int64_t i, int64_t lanes) __attribute__((always_inline)) {
    const Vector sum = read_a(a + i, lanes) + read_b(b + i, lanes);
    store_bytes(y + i, clamp(sum / to.scale, low, high), to.zero, lanes);
  });
}

}  // namespace
}  // namespace spokert::cpu::simd

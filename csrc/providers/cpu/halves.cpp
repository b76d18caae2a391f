#include "providers/cpu/halves.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace spokert::cpu {

#ifdef __x86_64__
namespace {

constexpr int64_t kLanes = 8;

// Every CPU that has AVX2 has F16C, for which not every compiler has a test.
int64_t convertible(int64_t count) {
  return __builtin_cpu_supports("avx2") ? count - count % kLanes : 0;
}

[[gnu::target("f16c")]] void widen(const Half* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(x + i));
    _mm256_storeu_ps(y + i, _mm256_cvtph_ps(halves));
  }
}

[[gnu::target("f16c")]] void narrow(const float* x, Half* y, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(x + i), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(y + i), halves);
  }
}

}  // namespace

int64_t widen_in_hardware(const Half* x, float* y, int64_t count) {
  const int64_t whole = convertible(count);
  if (whole > 0) widen(x, y, whole);
  return whole;
}

int64_t narrow_in_hardware(const float* x, Half* y, int64_t count) {
  const int64_t whole = convertible(count);
  if (whole > 0) narrow(x, y, whole);
  return whole;
}
#else
int64_t widen_in_hardware(const Half*, float*, int64_t) { return 0; }
int64_t narrow_in_hardware(const float*, Half*, int64_t) { return 0; }
#endif

}  // namespace spokert::cpu

#include "cpu.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace spokert::cpu {
namespace {

// Less than this is done sooner than another thread wakes.
constexpr int64_t kGrainBytes = 256 * 1024;

// Lays the spans end to end and gives each thread an equal chunk, however unequal the tensors are.
template <typename Visit>
void for_each_piece(const Spans& spans, int64_t grain, Visit visit) {
  std::vector<int64_t> starts(spans.size() + 1);
  for (size_t i = 0; i < spans.size(); ++i) starts[i + 1] = starts[i] + spans[i].count;
  at::parallel_for(0, starts.back(), grain, [&](int64_t begin, int64_t end) {
    size_t i = std::upper_bound(starts.begin(), starts.end(), begin) - starts.begin() - 1;
    for (; starts[i] < end; ++i) {
      visit(spans[i], std::max(begin, starts[i]) - starts[i],
            std::min(end, starts[i + 1]) - starts[i]);
    }
  });
}

#ifdef __x86_64__
[[gnu::target("avx2,f16c")]] bool unscale_with_f16c(const Span& span, float scale, int64_t begin,
                                                    int64_t end) {
  const uint16_t* source = span.source;
  float* target = static_cast<float*>(span.target);
  const __m256 divisor = _mm256_set1_ps(scale);
  __m256 residue = _mm256_setzero_ps();  // x - x is NaN unless x is finite.
  for (; end - begin >= 8; begin += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + begin));
    const __m256 values = _mm256_div_ps(_mm256_cvtph_ps(halves), divisor);
    _mm256_storeu_ps(target + begin, values);
    residue = _mm256_or_ps(residue, _mm256_sub_ps(values, values));
  }
  const bool found = _mm256_movemask_ps(_mm256_cmp_ps(residue, residue, _CMP_UNORD_Q));
  return unscale_elements(span, scale, begin, end, 1) || found;
}
#endif

bool unscale_piece(const Span& span, float scale, int64_t begin, int64_t end) {
#ifdef __x86_64__
  // Every processor with AVX2 has F16C.
  if (__builtin_cpu_supports("avx2")) return unscale_with_f16c(span, scale, begin, end);
#endif
  return unscale_elements(span, scale, begin, end, 1);
}

}  // namespace

bool unscale(const Spans& spans, float scale) {
  std::atomic<bool> found{false};
  const auto visit = [&](const Span& span, int64_t begin, int64_t end) {
    if (unscale_piece(span, scale, begin, end)) found = true;
  };
  for_each_piece(spans, kGrainBytes / sizeof(float), visit);
  return found;
}

void zero(const Spans& spans) {
  for_each_piece(spans, kGrainBytes, [](const Span& span, int64_t begin, int64_t end) {
    // An empty tensor's address may be null.
    if (begin < end) memset(static_cast<char*>(span.target) + begin, 0, end - begin);
  });
}

}  // namespace spokert::cpu

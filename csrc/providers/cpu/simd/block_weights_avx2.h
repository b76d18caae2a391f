// One row times 4-bit weights, in AVX2's integer instructions, which are twice as quick as floats.
//
// Each 16 or 32 neighbours of the row are rounded to 15 bits, as two bytes: 128 * high + low.
#pragma once

#include <immintrin.h>

#include "providers/cpu/simd/products.h"

namespace spokert::cpu::simd {
namespace {

using Shorts = int16_t __attribute__((vector_size(sizeof(Vector))));

// A chunk is its scale, its sum, and four words for each word of codes: the high bytes that meet
// the even codes and the odd ones, and then the low bytes. No 16-bit sum of a chunk overflows.
constexpr int64_t kChunkHeader = 2;
SPK_INLINE int64_t chunk_size(int64_t block_size) { return block_size % 32 ? 16 : 32; }

void round_for_codes(const float* x, int64_t block_size, int64_t blocks, float* y) {
  constexpr float kLargest = 127 * 128;
  const int64_t size = chunk_size(block_size);
  for (const float* end = x + blocks * block_size; x != end; x += size) {
    Vector largest{}, invalid{}, sum{};
    for (int64_t k = 0; k < size; k += kLanes) {
      largest = at_least(largest, magnitude(load(x + k)));
      invalid += load(x + k) * 0;  // a NaN, unless every element is finite
    }
    const float peak = fold(largest, [](Vector a, Vector b) { return at_least(a, b); });
    const float factor = peak > 1e-30f ? kLargest / peak : 0, scale = peak / kLargest;
    float* header = y;
    y += kChunkHeader;
    for (int64_t k = 0; k < size; k += kLanes, y += kLanes / 2) {
      const auto whole = Bits(_mm256_cvtps_epi32(load(x + k) * factor));
      const Bits high = Bits(Integers(whole + 64) >> 7), low = whole - (high << 7);
      // Within each half: its even high bytes, the odd ones, the even low bytes and the odd ones.
      const __m256i order = _mm256_set1_epi64x(0x0d0509010c040800);
      const __m256i halves = _mm256_shuffle_epi8(__m256i((high & 0xff) | low << 8), order);
      _mm_storeu_si128(
          reinterpret_cast<__m128i*>(y),
          _mm_unpacklo_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
      sum += __builtin_convertvector(Integers(whole), Vector);
    }
    header[0] = scale + sum_of(invalid);
    header[1] = sum_of(sum);
  }
}

template <int kWords>
void multiply_chunks(const CodePanel& panel, const float* x, float* y) {
  constexpr uintptr_t kAhead = 2048;
  const auto* words = reinterpret_cast<const Bits*>(panel.words);
  const auto pair_sums = [&x](Bits codes, int word) {
    const Bits factors = splat_word(reinterpret_cast<const uint8_t*>(x + kChunkHeader + word));
    return Shorts(_mm256_maddubs_epi16(__m256i(codes), __m256i(factors)));
  };
  const auto widened = [](Shorts sums, int16_t weight) {
    return Integers(_mm256_madd_epi16(__m256i(sums), _mm256_set1_epi16(weight)));
  };
  Vector totals[kTileVectors] = {};
  for (int64_t at = 0; at < panel.blocks * kPanelWidth; at += kPanelWidth) {
    prefetch_ahead(panel.scales + at, kAhead / 4);
    for (int64_t left = panel.block_size; left > 0; left -= 8 * kWords) {
      Shorts high[kTileVectors] = {}, low[kTileVectors] = {};
      SPK_UNROLL for (int word = 0; word < 4 * kWords; word += 4) {
        prefetch_ahead(words, kAhead);
        SPK_UNROLL for (int v = 0; v < kTileVectors; ++v, ++words) {
          const Bits even = *words & 0x0f0f0f0f, odd = *words >> 4 & 0x0f0f0f0f;
          high[v] += pair_sums(even, word) + pair_sums(odd, word + 1);
          low[v] += pair_sums(even, word + 2) + pair_sums(odd, word + 3);
          asm("" : "+x"(high[v]), "+x"(low[v]));  // or GCC would put the sums off, and spill
        }
      }
      SPK_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const Vector sum =
            __builtin_convertvector(widened(high[v], 128) + widened(low[v], 1), Vector);
        const Vector zero = panel.zeros ? load(panel.zeros + at + v * kLanes) : splat(8);
        totals[v] += (sum - zero * x[1]) * (load(panel.scales + at + v * kLanes) * x[0]);
      }
      x += kChunkHeader + 4 * kWords;
    }
  }
  SPK_UNROLL for (int v = 0; v < kTileVectors; ++v) store(y + v * kLanes, totals[v]);
}

void multiply_rounded(const CodePanel& panel, const float* x, float* y) {
  (chunk_size(panel.block_size) == 32 ? multiply_chunks<4> : multiply_chunks<2>)(panel, x, y);
}

}  // namespace
}  // namespace spokert::cpu::simd

// Products with weights that are packed two, four or eight bits each.
#pragma once

#include "providers/cpu/simd/products.h"

namespace spokert::cpu::simd {
namespace {

// Calls `visit(k, vector, codes, factor)` for each code of a word, where `codes` are `factor` times
// too large. Leaving a code where it lies in its half of the word saves a shift.
template <int kBits, typename Visit>
SPK_INLINE void for_each_code(const uint32_t* words, Visit visit) {
  constexpr int kPerHalf = 16 / kBits;
  Bits halves[kTileVectors];
  SPK_UNROLL for (int v = 0; v < kTileVectors; ++v) {
    __builtin_memcpy(&halves[v], words + v * kLanes, sizeof(Bits));
  }
  SPK_UNROLL for (int k = 0; k < 2 * kPerHalf; ++k) {
    const int shift = k % kPerHalf * kBits;
    SPK_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      if (k == kPerHalf) halves[v] >>= 16;
      const Bits codes = halves[v] & (((1u << kBits) - 1) << shift);
      visit(k, v, __builtin_convertvector(Integers(codes), Vector), float(1 << shift));
    }
  }
}

template <int kBits>
SPK_INLINE Vector zero_points(const CodePanel& panel, int64_t at) {
  return panel.zeros ? load(panel.zeros + at) : splat(1 << (kBits - 1));
}

template <int kBits>
void dequantize_panel(const CodePanel& panel, float* y) {
  constexpr int64_t kPerWord = 32 / kBits;
  const uint32_t* words = panel.words;
  for (int64_t at = 0; at < panel.blocks * kPanelWidth; at += kPanelWidth) {
    Vector scales[kTileVectors], zeros[kTileVectors];
    SPK_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      scales[v] = load(panel.scales + at + v * kLanes);
      zeros[v] = zero_points<kBits>(panel, at + v * kLanes);
    }
    for (int64_t left = panel.block_size; left > 0; left -= kPerWord) {
      for_each_code<kBits>(words, [&](int k, int v, Vector codes, float factor) {
        store(y + k * kPanelWidth + v * kLanes, (codes * (1 / factor) - zeros[v]) * scales[v]);
      });
      words += kPanelWidth;
      y += kPerWord * kPanelWidth;
    }
  }
}

template <int kBits>
void multiply_panel(const CodePanel& panel, const float* x, const float* block_sums, float* y) {
  // Several sums for each vector, so that none waits for the one before.
  constexpr int64_t kPerWord = 32 / kBits, kChains = 4 / kTileVectors, kAhead = 2048;
  const uint32_t* words = panel.words;
  Vector totals[kTileVectors] = {};
  for (int64_t block = 0; block < panel.blocks; ++block) {
    Vector sums[kChains][kTileVectors] = {};
    for (const float* end = x + panel.block_size; x != end; x += kPerWord, words += kPanelWidth) {
      prefetch_ahead(words, kAhead);
      for_each_code<kBits>(words, [&](int k, int v, Vector codes, float) {
        accumulate(sums[k % kChains][v], codes, splat(x[k]));
      });
    }
    prefetch_ahead(panel.scales + block * kPanelWidth, kAhead / 4);
    SPK_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const int64_t at = block * kPanelWidth + v * kLanes;
      Vector sum = sums[0][v] - zero_points<kBits>(panel, at) * block_sums[block];
      SPK_UNROLL for (int chain = 1; chain < kChains; ++chain) sum += sums[chain][v];
      totals[v] += sum * load(panel.scales + at);
    }
  }
  SPK_UNROLL for (int v = 0; v < kTileVectors; ++v) store(y + v * kLanes, totals[v]);
}

void dequantize_codes(const CodePanel& panel, float* y) {
  (panel.bits == 4   ? dequantize_panel<4>
   : panel.bits == 8 ? dequantize_panel<8>
                     : dequantize_panel<2>)(panel, y);
}

void prepare_for_codes(const float* x, int64_t bits, int64_t block_size, int64_t blocks, float* y,
                       float* block_sums) {
  constexpr int kPeriod = 16;
  float factors[kPeriod];
  for (int k = 0; k < kPeriod; ++k) factors[k] = 1.0f / (1 << k * bits % 16);
  for (int64_t block = 0; block < blocks; ++block) {
    Vector sum{};
    for (int64_t k = block * block_size; k < (block + 1) * block_size; k += kLanes) {
      sum += load(x + k);
      store(y + k, load(x + k) * load(factors + k % kPeriod));
    }
    block_sums[block] = sum_of(sum);
  }
}

void multiply_codes(const CodePanel& panel, const float* x, const float* block_sums, float* y) {
  (panel.bits == 4   ? multiply_panel<4>
   : panel.bits == 8 ? multiply_panel<8>
                     : multiply_panel<2>)(panel, x, block_sums, y);
}

}  // namespace
}  // namespace spokert::cpu::simd

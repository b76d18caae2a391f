// Exact products of 8-bit integers, and the scaling of their sums.
#pragma once

#include "providers/cpu/simd/bytes.h"
#if defined(__AVX2__) && !defined(__AVX512VNNI__)
#include "providers/cpu/simd/integer_tiles_avx2.h"
#else
#include "providers/cpu/simd/integer_tiles.h"
#endif

namespace spokert::cpu::simd {
namespace {

constexpr int kIntegerRows = 6;
constexpr int64_t kIntegerPanelWidth = kIntegerVectors * kLanes;

SPK_INLINE Bits load_bits(const int32_t* from) {
  Bits bits;
  __builtin_memcpy(&bits, from, sizeof bits);
  return bits;
}

// Writes `lanes` columns of the result, whose sums are a panel's width apart.
SPK_INLINE void write_columns(const IntegerBlock& block, const Bits* sums, int64_t column,
                              int64_t lanes) {
  const auto for_each_row = [sums, column, count = block.row_count,
                             stride = block.y_stride](auto write) __attribute__((always_inline)) {
    for (int64_t row = 0; row < count; ++row) {
      write(sums[row * kIntegerVectors], row * stride + column);
    }
  };
  void* const y = block.y;
  if (block.output == IntegerBlock::kSums) {
    return for_each_row([=](Bits sum, int64_t at) {
      __builtin_memcpy(static_cast<int32_t*>(y) + at, &sum, lanes * sizeof(int32_t));
    });
  }
  const Vector scale = load(block.scales + column), bias = load(block.bias + column);
  const auto scaled = [=](Bits sum) {
    return __builtin_convertvector(Integers(sum), Vector) * scale + bias;
  };
  const bool clips = block.activation.kind == Activation::kClip;
  const float low = clips ? block.activation.alpha : -kInfinity;
  const float high = clips ? block.activation.beta : kInfinity;
  if (block.output == IntegerBlock::kBytes) {
    return for_each_row([=, zero = block.zero](Bits sum, int64_t at) {
      store_bytes(static_cast<uint8_t*>(y) + at, clamp(scaled(sum), low, high), zero, lanes);
    });
  }
  for_each_row([=, residual = block.residual](Bits sum, int64_t at) {
    Vector value = scaled(sum), term{};
    if (residual) {
      __builtin_memcpy(&term, residual + at, lanes * sizeof(float));
      value += term;
    }
    value = clamp(value, low, high);
    __builtin_memcpy(static_cast<float*>(y) + at, &value, lanes * sizeof(float));
  });
}

// A panel stays in the first cache while the rows pass, and each tile prefetches its share of the
// next one. Of the activations, only kClip is applied here.
void multiply(const IntegerBlock& block) {
  constexpr decltype(&add_products<1>) kTiles[kIntegerRows] = {add_products<1>, add_products<2>,
                                                               add_products<3>, add_products<4>,
                                                               add_products<5>, add_products<6>};
  constexpr int64_t kStepBytes = kIntegerPanelWidth * kStep;
  Bits sums[kMostIntegerRows * kIntegerVectors];
  const int64_t tiles = (block.row_count + kIntegerRows - 1) / kIntegerRows;
  const int64_t stride = (kStepBytes + tiles - 1) / tiles;
  // Tiles of even height: a short last one would leave the multipliers idle.
  const int64_t height = block.row_count / tiles, taller = block.row_count % tiles;
  for (int64_t first = 0; first < block.columns; first += kIntegerPanelWidth) {
    const IntegerPanel& panel = block.panels[first / kIntegerPanelWidth];
    SPK_UNROLL for (int v = 0; v < kIntegerVectors; ++v) {
      const Bits offset = load_bits(block.offsets + first + v * kLanes);
      for (int64_t row = 0, count = block.row_count; row < count; ++row) {
        sums[row * kIntegerVectors + v] = offset;
      }
      if (!block.row_sums) continue;
      const Bits zero = load_bits(block.weight_zeros + first + v * kLanes);
      for (int64_t row = 0; row < block.row_count; ++row) {
        sums[row * kIntegerVectors + v] -= zero * uint32_t(block.row_sums[row]);
      }
    }
    const uintptr_t next = reinterpret_cast<uintptr_t>(panel.weights) + block.steps * kStepBytes;
    for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
      const int64_t rows = height + (tile < taller);
      kTiles[rows - 1](block.rows + row, panel, block.steps, next + tile * block.steps * stride,
                       stride, sums + row * kIntegerVectors);
      row += rows;
    }
    for (int64_t v = 0, column = first; v < kIntegerVectors; ++v, column += kLanes) {
      if (column + kLanes <= block.columns) {
        write_columns(block, sums + v, column, kLanes);
      } else if (column < block.columns) {
        write_columns(block, sums + v, column, block.columns - column);
      }
    }
  }
}

}  // namespace
}  // namespace spokert::cpu::simd

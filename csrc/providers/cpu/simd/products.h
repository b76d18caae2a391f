// Matrix products, a tile of the result at a time in registers.
#pragma once

#include "providers/cpu/simd/activations.h"

namespace spokert::cpu::simd {
namespace {

// 12 of 16 registers hold sums, or 24 of AVX-512's 32.
constexpr int kTileRows = 6, kTileVectors = kLanes == 16 ? 4 : 2;
constexpr int64_t kPanelWidth = kTileVectors * kLanes;
constexpr int64_t kRowWidth = kLanes == 4 ? 32 : 64;
// The steps along the depth for each prefetch.
constexpr int kStride = kLanes == 16 ? 2 : 4;

// sum += a * b. Left to itself, GCC lets sums wander between registers, and then spills some.
SPK_INLINE void accumulate(Vector& sum, Vector a, Vector b) {
#ifdef __FMA__
  Vector result = sum;
  asm("vfmadd231ps %2, %1, %0" : "+v"(result) : "v"(a), "v"(b));
  sum = result;
#else
  sum += a * b;
#endif
}

struct Tile {
  const Block& block;
  const Finisher& finisher;
  int64_t row, column;
  const float* b;
  // An address, not a pointer: it may pass the end of the panels, where a prefetch does nothing.
  uintptr_t prefetch, prefetch_step;
};

template <int kRows, int kVectors>
void multiply_tile(const Tile& tile) {
  const Block& block = tile.block;
  Vector sums[kRows][kVectors] = {};
  const float* b = tile.b;
  uintptr_t prefetch = tile.prefetch;
  const uintptr_t prefetch_step = tile.prefetch_step;
  for (const Span* span = block.spans; span != block.spans + block.span_count; ++span) {
    const float* a[kRows];
    SPK_UNROLL for (int r = 0; r < kRows; ++r) {
      a[r] = block.rows[tile.row + r] + span->offset + span->length;
    }
    const auto step = [&](int64_t k) __attribute__((always_inline)) {
      Vector columns[kVectors];
      SPK_UNROLL for (int v = 0; v < kVectors; ++v) columns[v] = load(b + v * kLanes);
      SPK_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector factor = splat(a[r][k]);
        SPK_UNROLL for (int v = 0; v < kVectors; ++v) accumulate(sums[r][v], factor, columns[v]);
      }
      b += kVectors * kLanes;
    };
    int64_t k = -span->length;
    for (; k <= -kStride; k += kStride) {
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
      prefetch += prefetch_step;
      SPK_UNROLL for (int i = 0; i < kStride; ++i) step(k + i);
    }
    for (; k < 0; ++k) step(k);
  }

  const Finisher finisher = tile.finisher;
  float* const y = block.y;
  const int64_t stride = block.y_stride, first = tile.column, corner = tile.row * stride + first;
  const int64_t last_width = block.columns - first - (kVectors - 1) * kLanes;
  Vector edge[kRows];
  SPK_UNROLL for (int v = 0; v < kVectors; ++v) {
    if (v == kVectors - 1 && last_width < kLanes) {
      SPK_UNROLL for (int r = 0; r < kRows; ++r) edge[r] = sums[r][v];
      tile.finisher.write_parts(edge, kRows, last_width, first + v * kLanes, y, corner + v * kLanes,
                                stride);
    } else {
      const Vector bias = finisher.bias(first + v * kLanes);
      SPK_UNROLL for (int r = 0; r < kRows; ++r) {
        finisher.write(sums[r][v] + bias, y, corner + r * stride + v * kLanes);
      }
    }
  }
}

using TileKernel = void (*)(const Tile&);

template <int kRows = kTileRows, int kVectors = kTileVectors>
SPK_INLINE TileKernel tile_kernel(int64_t rows, int64_t vectors) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return tile_kernel<kRows - 1, kVectors>(rows, vectors);
  }
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return tile_kernel<kRows, kVectors - 1>(rows, vectors);
  }
  return multiply_tile<kRows, kVectors>;
}

// One row times several whole panels, since one panel has too few sums to hide their latency. Each
// sum is made in the same order as in a tile, so a row's result does not depend on its batch.
template <int kPanels>
void multiply_row(const Block& block, const Finisher& finisher, int64_t column) {
  constexpr uintptr_t kAhead = 512;
  Vector sums[kPanels * kTileVectors] = {};
  const int64_t apart = kPanelWidth * block.panel_depth;
  const float* b = block.panels + column * block.panel_depth + block.first_k * kPanelWidth;
  for (const Span* span = block.spans; span != block.spans + block.span_count; ++span) {
    const float* a = block.rows[0] + span->offset;
    for (int64_t k = 0; k < span->length; ++k, b += kPanelWidth) {
      SPK_UNROLL for (int v = 0; v < kPanels * kTileVectors; ++v) {
        const float* from = b + v / kTileVectors * apart + v % kTileVectors * kLanes;
        if (v % kTileVectors == 0) prefetch_ahead(from, kAhead);
        accumulate(sums[v], splat(a[k]), load(from));
      }
    }
  }
  SPK_UNROLL for (int v = 0; v < kPanels * kTileVectors; ++v, column += kLanes) {
    finisher.write(sums[v] + finisher.bias(column), block.y, column);
  }
}

// A tile's rows of A stay in the first cache while the panels stream from the second. Meanwhile
// each row of tiles prefetches its share of the next panels, which are likely to be in main memory.
void multiply(const Block& block) {
  constexpr uintptr_t kCacheLine = 64, kRowBytes = kPanelWidth * sizeof(float);
  const Finisher finisher(block.epilogue);
  const int64_t tiles = (block.row_count + kTileRows - 1) / kTileRows;
  const uintptr_t step = least(kCacheLine, (kStride * kRowBytes + tiles - 1) / tiles);
  uintptr_t share = reinterpret_cast<uintptr_t>(block.upcoming);
  // Tiles of even height: a short last one would leave the multipliers idle.
  const int64_t height = block.row_count / tiles, taller = block.row_count % tiles;
  for (int64_t row = 0, index = 0; index < tiles; ++index) {
    const int64_t rows = height + (index < taller);
    int64_t column = 0;
    for (; block.row_count == 1 && column + kRowWidth <= block.columns; column += kRowWidth) {
      multiply_row<kRowWidth / kPanelWidth>(block, finisher, column);
    }
    for (; column < block.columns; column += kPanelWidth) {
      const int64_t vectors = least(kTileVectors, (block.columns - column + kLanes - 1) / kLanes);
      const int64_t panel = column * block.panel_depth;
      const float* b = block.panels + panel + block.first_k * vectors * kLanes;
      const Tile tile{block, finisher, row, column, b, share + panel * sizeof(float), step};
      tile_kernel(rows, vectors)(tile);
    }
    for (const int64_t end = row + rows; row < end; ++row) {
      finisher.complete(block.y + row * block.y_stride, block.columns);
    }
    share += block.depth / kStride * step;
  }
}

template <int kRows>
SPK_INLINE void dot_rows(const float* x, const float* b, int64_t stride, int64_t depth, float* y) {
  Vector sums[kRows] = {};
  int64_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    SPK_UNROLL for (int r = 0; r < kRows; ++r) sums[r] += load(x + k) * load(b + r * stride + k);
  }
  SPK_UNROLL for (int r = 0; r < kRows; ++r) y[r] = sum_of(sums[r]);
  for (; k < depth; ++k) {
    for (int r = 0; r < kRows; ++r) y[r] += x[k] * b[r * stride + k];
  }
}

// Several rows at once keep more reads from main memory in flight.
void dot(const float* x, const float* b, int64_t stride, int64_t depth, int64_t count, float* y) {
  constexpr int kRows = 4;
  int64_t i = 0;
  for (; i + kRows <= count; i += kRows) dot_rows<kRows>(x, b + i * stride, stride, depth, y + i);
  for (; i < count; ++i) dot_rows<1>(x, b + i * stride, stride, depth, y + i);
}

}  // namespace
}  // namespace spokert::cpu::simd

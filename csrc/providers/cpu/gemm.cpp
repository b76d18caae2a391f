// A blocked matrix product. Each block of Y is one task; its operands are packed into panels that
// stay in cache, and multiplied a tile at a time in registers.
#include "providers/cpu/gemm.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "common/arithmetic.h"

namespace spokert::cpu {
namespace {

// SSE2 on x86-64 and NEON on aarch64. A tile takes twelve of these registers.
using Vector = float __attribute__((vector_size(16)));
constexpr int64_t kLanes = sizeof(Vector) / sizeof(float);
constexpr int64_t kTileRows = 6, kTileVectors = 2, kTileColumns = kTileVectors * kLanes;
constexpr int64_t kBlockRows = 96, kBlockColumns = 256, kBlockDepth = 256;

// Rows of A or columns of B: lines that run along the depth, k.
struct Lines {
  const float* data;
  int64_t count, line_stride, depth_stride;

  Lines slice(int64_t first, int64_t most) const {
    return {data + first * line_stride, std::min(most, count - first), line_stride, depth_stride};
  }
};

// Interleaves groups of kWidth lines, and pads the last group with zeros.
template <int64_t kWidth>
void pack(const Lines& lines, int64_t first_k, int64_t depth, float* panel) {
  for (int64_t first = 0; first < lines.count; first += kWidth) {
    const Lines group = lines.slice(first, kWidth);
    for (int64_t k = first_k; k < first_k + depth; ++k, panel += kWidth) {
      const float* from = group.data + k * group.depth_stride;
      for (int64_t i = 0; i < kWidth; ++i) {
        panel[i] = i < group.count ? from[i * group.line_stride] : 0;
      }
    }
  }
}

using Tile = float[kTileRows][kTileColumns];

void multiply_tile(const float* a, const float* b, int64_t depth, Tile& tile) {
  Vector sums[kTileRows][kTileVectors] = {};
  for (int64_t k = 0; k < depth; ++k, a += kTileRows, b += kTileColumns) {
    for (int64_t v = 0; v < kTileVectors; ++v) {
      Vector columns;
      std::memcpy(&columns, b + v * kLanes, sizeof columns);
      for (int64_t row = 0; row < kTileRows; ++row) sums[row][v] += a[row] * columns;
    }
  }
  std::memcpy(tile, sums, sizeof sums);
}

void accumulate_block(const ops::Gemm& gemm, const Lines& a, const Lines& b, float* y) {
  const auto panel_for = [&](const Lines& lines, int64_t width) {
    const int64_t size = divide_up(lines.count, width) * width * std::min(gemm.k, kBlockDepth);
    return std::unique_ptr<float[]>(new float[size]);
  };
  const auto a_panel = panel_for(a, kTileRows), b_panel = panel_for(b, kTileColumns);
  for (int64_t first_k = 0; first_k < gemm.k; first_k += kBlockDepth) {
    const int64_t depth = std::min(kBlockDepth, gemm.k - first_k);
    pack<kTileRows>(a, first_k, depth, a_panel.get());
    pack<kTileColumns>(b, first_k, depth, b_panel.get());
    for (int64_t column = 0; column < b.count; column += kTileColumns) {
      for (int64_t row = 0; row < a.count; row += kTileRows) {
        Tile tile;
        multiply_tile(&a_panel[row * depth], &b_panel[column * depth], depth, tile);
        for (int64_t i = 0; i < std::min(kTileRows, a.count - row); ++i) {
          for (int64_t j = 0; j < std::min(kTileColumns, b.count - column); ++j) {
            y[(row + i) * gemm.n + column + j] += gemm.alpha * tile[i][j];
          }
        }
      }
    }
  }
}

Lines rows_of(const float* a, const ops::Gemm& gemm) {
  return gemm.transpose_a ? Lines{a, gemm.m, 1, gemm.m} : Lines{a, gemm.m, gemm.k, 1};
}

Lines columns_of(const float* b, const ops::Gemm& gemm) {
  return gemm.transpose_b ? Lines{b, gemm.n, gemm.k, 1} : Lines{b, gemm.n, 1, gemm.n};
}

}  // namespace

void accumulate_products(ThreadPool& pool, const ops::Gemm& gemm, const ops::Broadcast& batch,
                         const float* a, const float* b, float* y) {
  if (gemm.k == 0) return;
  const int64_t across = divide_up(gemm.n, kBlockColumns);
  const int64_t per_matrix = divide_up(gemm.m, kBlockRows) * across;
  const int64_t cost = std::min(gemm.m, kBlockRows) * std::min(gemm.n, kBlockColumns) * gemm.k;
  pool.for_ranges(batch.count * per_matrix, cost, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t matrix = block / per_matrix;
      const int64_t row = block % per_matrix / across * kBlockRows;
      const int64_t column = block % across * kBlockColumns;
      const auto [in_a, in_b] = batch.offsets(matrix);
      accumulate_block(gemm, rows_of(a + in_a * gemm.m * gemm.k, gemm).slice(row, kBlockRows),
                       columns_of(b + in_b * gemm.k * gemm.n, gemm).slice(column, kBlockColumns),
                       y + (matrix * gemm.m + row) * gemm.n + column);
    }
  });
}

}  // namespace spokert::cpu

// A tiled matrix product. It is compiled after gpu/kernels.cu, in the same translation unit.
#include "gpu/numbers.h"
#include "providers/rocm/gemm.h"

namespace spokert::rocm {
namespace {

// Each thread sums kSpan x kSpan elements, kSide apart, from panels that are kDepth deep.
constexpr int kSide = 16, kSpan = kGemmTile / kSide, kDepth = 16;
static_assert(kSide * kSide == gpu::kBlockSize);

// The padding puts the elements of a column in different banks.
using Panel = float[kDepth][kGemmTile + 1];
using Sums = float[kSpan][kSpan];

// The rows of A, or the columns of B, that one tile needs.
struct Strip {
  gpu::Input matrices;
  Index start, count, stride, depth_stride;

  // Neighbouring threads read neighbouring addresses, whichever way the matrix is stored.
  __device__ void stage(Panel& panel, Index first, Index k) const {
    for (int i = threadIdx.x; i < kDepth * kGemmTile; i += gpu::kBlockSize) {
      const int line = stride == 1 ? i % kGemmTile : i / kDepth;
      const int depth = stride == 1 ? i / kGemmTile : i % kDepth;
      const bool is_inside = line < count && first + depth < k;
      const Index at = start + line * stride + (first + depth) * depth_stride;
      panel[depth][line] = is_inside ? gpu::load_real(matrices, at) : 0;
    }
  }
};

__device__ void accumulate(const Strip& rows, const Strip& columns, Index k, Sums& sums) {
  __shared__ Panel left, right;
  const int row = threadIdx.x / kSide, column = threadIdx.x % kSide;
  for (Index first = 0; first < k; first += kDepth) {
    rows.stage(left, first, k);
    columns.stage(right, first, k);
    __syncthreads();
    for (int depth = 0; depth < kDepth; ++depth) {
      for (int i = 0; i < kSpan; ++i) {
        for (int j = 0; j < kSpan; ++j) {
          sums[i][j] += left[depth][row + i * kSide] * right[depth][column + j * kSide];
        }
      }
    }
    __syncthreads();
  }
}

__device__ void write_tile(const GemmWork& work, const Sums& sums, Index matrix, Index top,
                           Index left, gpu::Output y) {
  for (int i = 0; i < kSpan; ++i) {
    for (int j = 0; j < kSpan; ++j) {
      const Index row = top + threadIdx.x / kSide + i * kSide;
      const Index column = left + threadIdx.x % kSide + j * kSide;
      if (row >= work.m || column >= work.n) continue;
      const Index at = matrix * work.y.matrix + row * work.y.row + column * work.y.column;
      const float kept = work.beta == 0 ? 0 : work.beta * gpu::load_real({y.data, y.type}, at);
      gpu::store_real(y, at, work.alpha * sums[i][j] + kept);
    }
  }
}

__device__ void multiply(const GemmWork& work, gpu::Input a, gpu::Input b, gpu::Output y) {
  const Index down = (work.m + kGemmTile - 1) / kGemmTile;
  const Index across = (work.n + kGemmTile - 1) / kGemmTile;
  for (Index tile = blockIdx.x; tile < work.count * down * across; tile += gridDim.x) {
    const Index matrix = tile / (down * across);
    const Index top = tile / across % down * kGemmTile, left = tile % across * kGemmTile;
    const Strip rows{a, matrix * work.a.matrix + top * work.a.row, work.m - top, work.a.row,
                     work.a.column};
    const Strip columns{b, matrix * work.b.matrix + left * work.b.column, work.n - left,
                        work.b.column, work.b.row};
    Sums sums = {};
    accumulate(rows, columns, work.k, sums);
    write_tile(work, sums, matrix, top, left, y);
  }
}

}  // namespace
}  // namespace spokert::rocm

SPK_KERNEL void spk_gemm(spokert::rocm::GemmWork work, spokert::gpu::Input a, spokert::gpu::Input b,
                         spokert::gpu::Output y) {
  spokert::rocm::multiply(work, a, b, y);
}

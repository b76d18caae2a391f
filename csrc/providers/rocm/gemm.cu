// A tiled matrix product. It is compiled after gpu/kernels.cu, in the same translation unit.
#include "providers/rocm/gemm.h"

namespace spokert::rocm {
namespace {

// Each thread sums kSpan x kSpan elements, kSide apart, from panels that are kDepth deep.
constexpr int kSide = 16, kSpan = kGemmTile / kSide, kDepth = 16;
static_assert(kSide * kSide == kGemmThreads);

// The padding puts the elements of a column in different banks.
using Panel = float[kDepth][kGemmTile + 1];
using Sums = float[kSpan][kSpan];

__device__ float load(float x) { return x; }
__device__ float load(Half x) { return __builtin_bit_cast(_Float16, x); }
__device__ void store(float& to, float x) { to = x; }
__device__ void store(Half& to, float x) {
  to = __builtin_bit_cast(Half, static_cast<_Float16>(x));
}

// The rows of A, or the columns of B, that one tile needs.
template <typename T>
struct Lines {
  const T* data;
  Index count, stride, depth_stride;

  // Neighbouring threads read neighbouring addresses, whichever way the matrix is stored.
  __device__ void stage(Panel& panel, Index first, Index k) const {
    for (int i = threadIdx.x; i < kDepth * kGemmTile; i += kGemmThreads) {
      const int line = stride == 1 ? i % kGemmTile : i / kDepth;
      const int depth = stride == 1 ? i / kGemmTile : i % kDepth;
      const bool is_inside = line < count && first + depth < k;
      panel[depth][line] =
          is_inside ? load(data[line * stride + (first + depth) * depth_stride]) : 0;
    }
  }
};

template <typename T>
__device__ void accumulate(const Lines<T>& rows, const Lines<T>& columns, Index k, Sums& sums) {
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

template <typename T>
__device__ void write_tile(const GemmWork& work, const Sums& sums, Index top, Index left, T* y) {
  for (int i = 0; i < kSpan; ++i) {
    for (int j = 0; j < kSpan; ++j) {
      const Index row = top + threadIdx.x / kSide + i * kSide;
      const Index column = left + threadIdx.x % kSide + j * kSide;
      if (row >= work.m || column >= work.n) continue;
      T& out = y[row * work.y.row + column * work.y.column];
      store(out, work.alpha * sums[i][j] + (work.beta == 0 ? 0 : work.beta * load(out)));
    }
  }
}

template <typename T>
__device__ void multiply(const GemmWork& work, const T* a, const T* b, T* y) {
  const Index down = (work.m + kGemmTile - 1) / kGemmTile;
  const Index across = (work.n + kGemmTile - 1) / kGemmTile;
  for (Index tile = blockIdx.x; tile < work.count * down * across; tile += gridDim.x) {
    const Index matrix = tile / (down * across);
    const Index top = tile / across % down * kGemmTile, left = tile % across * kGemmTile;
    const Lines<T> rows{a + matrix * work.a.matrix + top * work.a.row, work.m - top, work.a.row,
                        work.a.column};
    const Lines<T> columns{b + matrix * work.b.matrix + left * work.b.column, work.n - left,
                           work.b.column, work.b.row};
    Sums sums = {};
    accumulate(rows, columns, work.k, sums);
    write_tile(work, sums, top, left, y + matrix * work.y.matrix);
  }
}

}  // namespace
}  // namespace spokert::rocm

SPK_KERNEL void spk_gemm_f32(spokert::rocm::GemmWork work, const float* a, const float* b,
                             float* y) {
  spokert::rocm::multiply(work, a, b, y);
}

SPK_KERNEL void spk_gemm_f16(spokert::rocm::GemmWork work, const spokert::rocm::Half* a,
                             const spokert::rocm::Half* b, spokert::rocm::Half* y) {
  spokert::rocm::multiply(work, a, b, y);
}

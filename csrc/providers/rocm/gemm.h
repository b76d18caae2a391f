// The matrix product that runs where hipBLAS does not. The host includes this too.
#pragma once

#include "gpu/kernels.h"

namespace spokert::rocm {

using gpu::Index;

// A block of gpu::kBlockSize threads takes a square tile of Y at a time. Any number of blocks
// works.
constexpr int kGemmTile = 64;

// The strides of a batch of matrices, in elements.
struct GemmLayout {
  Index row, column, matrix;
};

// Y (m x n) = alpha * A (m x k) * B (k x n) + beta * Y, for each of `count` matrices.
struct GemmWork {
  Index m, n, k, count;
  GemmLayout a, b, y;
  float alpha, beta;
};

}  // namespace spokert::rocm

SPK_KERNEL void spk_gemm(spokert::rocm::GemmWork work, spokert::gpu::Input a, spokert::gpu::Input b,
                         spokert::gpu::Output y);

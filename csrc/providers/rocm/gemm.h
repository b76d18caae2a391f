// The matrix product that runs where hipBLAS does not. The host includes this too.
#pragma once

#include "gpu/kernels.h"

namespace spokert::rocm {

using gpu::Index;
enum class Half : unsigned short {};

// A block of exactly kGemmThreads takes a square tile of Y at a time. Any number of blocks works.
constexpr int kGemmTile = 64, kGemmThreads = 256;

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

SPK_KERNEL void spk_gemm_f32(spokert::rocm::GemmWork work, const float* a, const float* b,
                             float* y);
SPK_KERNEL void spk_gemm_f16(spokert::rocm::GemmWork work, const spokert::rocm::Half* a,
                             const spokert::rocm::Half* b, spokert::rocm::Half* y);

// The one float32 matrix product, on which Gemm, MatMul and every dense convolution rest.
#pragma once

#include <functional>
#include <vector>

#include "providers/cpu/packing.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {

// A batch of products Y = epilogue(A B). A is read where it lies.
struct Products {
  int64_t count, rows;
  // Stores where `count` rows of one of the A's start, from row `first` on.
  std::function<void(int64_t matrix, int64_t first, int64_t count, const float** starts)> find_rows;
  std::vector<simd::Span> spans;  // the parts of a row, as long together as B is deep
  Panels b;
  float* y;
  int64_t y_row_stride, y_matrix_stride;
  // The bias has a part for each matrix, as a grouped convolution's has.
  simd::Epilogue epilogue{};
  // Which B each product takes; by default, its own.
  std::function<int64_t(int64_t matrix)> b_index = nullptr;
};

void multiply(Device& device, const Products& products);

// `find_rows` for dense matrices.
decltype(Products::find_rows) dense_rows(const float* a, int64_t row_stride, int64_t matrix_stride);

}  // namespace spokert::cpu

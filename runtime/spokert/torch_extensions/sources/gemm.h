// A product of PyTorch's strided matrices, in the column-major terms of cublasGemmEx.
#pragma once

#include <cublas_v2.h>

#include <climits>
#include <cstdint>
#include <optional>

namespace spokert {

// How cuBLAS is to read some memory, so that it sees the transpose of the matrix in it.
struct Operand {
  const void* data;
  cublasOperation_t operation;
  int leading;
};

// For a matrix that is not empty. Nothing if its strides are beyond cuBLAS: it must be copied.
inline std::optional<Operand> as_operand(const void* data, int64_t rows, int64_t columns,
                                         int64_t row_stride, int64_t column_stride) {
  // The stride of an axis of size 1 is arbitrary, and cuBLAS would refuse a small one.
  const int64_t between_rows = rows == 1 ? columns : row_stride;
  const int64_t between_columns = columns == 1 ? rows : column_stride;
  if ((columns == 1 || column_stride == 1) && between_rows >= columns && between_rows <= INT_MAX) {
    return Operand{data, CUBLAS_OP_N, static_cast<int>(between_rows)};
  }
  if (row_stride == 1 && between_columns >= rows && between_columns <= INT_MAX) {
    return Operand{data, CUBLAS_OP_T, static_cast<int>(between_columns)};
  }
  return std::nullopt;
}

// c[m, n] = a[m, k] b[k, n], summed in float32. To cuBLAS the row-major c is its own transpose, so
// this asks for transpose(b) transpose(a).
inline cublasStatus_t multiply(cublasHandle_t handle, cudaDataType type, const Operand& a,
                               const Operand& b, void* c, int m, int n, int k) {
  const float one = 1, zero = 0;
  return cublasGemmEx(handle, b.operation, a.operation, n, m, k, &one, b.data, type, b.leading,
                      a.data, type, a.leading, &zero, c, type, n, CUBLAS_COMPUTE_32F,
                      CUBLAS_GEMM_DEFAULT);
}

}  // namespace spokert

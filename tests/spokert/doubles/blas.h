// The matrix product behind the doubles of cuBLAS and hipBLAS.
#pragma once

#include <algorithm>

#include "common/half.h"
#include "gpu.h"

namespace doubles {

enum DataType { kFloat = 0, kHalf = 2 };  // numbered as cuBLAS does

struct Handle : Object {
  void* stream = nullptr;
};

// A batch of column-major matrices, each rows x columns once it is transposed as asked.
struct Operand {
  const void* data;
  int type;
  bool transposed;
  long long rows, columns, leading, stride;

  size_t element_size() const { return type == kHalf ? 2 : 4; }
  long long offset(int matrix, int row, int column) const {
    return matrix * stride + (transposed ? column + row * leading : row + column * leading);
  }
  float at(long long offset) const {
    return type == kHalf ? spokert::widen_half(static_cast<const uint16_t*>(data)[offset])
                         : static_cast<const float*>(data)[offset];
  }
  void set(long long offset, float value) const {
    if (type == kHalf) {
      static_cast<uint16_t*>(const_cast<void*>(data))[offset] = spokert::narrow_to_half(value);
    } else {
      static_cast<float*>(const_cast<void*>(data))[offset] = value;
    }
  }
  bool has_valid_leading_dimension() const {
    return leading >= std::max(1LL, transposed ? columns : rows);
  }
  bool is_on_device(int matrices) const {
    if (rows == 0 || columns == 0) return true;
    return reinterpret_cast<uintptr_t>(data) % element_size() == 0 &&
           gpu().memory.holds(data,
                              (offset(matrices - 1, rows - 1, columns - 1) + 1) * element_size());
  }
};

struct Product {
  Operand a, b, c;
  float alpha, beta;
  int matrices;
};

// A band of A's rows at a time, whose sums fit in vector registers.
inline void multiply(const Product& product, int matrix) {
  constexpr int kBand = 32;
  const auto& [a, b, c, alpha, beta, matrices] = product;
  const int depth = a.columns;
  std::vector<float> left(size_t{kBand} * depth), right(c.columns * depth);
  for (size_t i = 0; i < right.size(); ++i) right[i] = b.at(b.offset(matrix, i % depth, i / depth));
  for (int first = 0; first < c.rows; first += kBand) {
    const int rows = std::min<int>(kBand, c.rows - first);
    for (int row = 0; row < rows; ++row) {
      for (int i = 0; i < depth; ++i)
        left[i * kBand + row] = a.at(a.offset(matrix, first + row, i));
    }
    for (long long column = 0; column < c.columns; ++column) {
      float sums[kBand] = {};
      for (int i = 0; i < depth; ++i) {
#pragma GCC unroll 32
        for (int row = 0; row < kBand; ++row)
          sums[row] += left[i * kBand + row] * right[column * depth + i];
      }
      for (int row = 0; row < rows; ++row) {
        const long long at = c.offset(matrix, first + row, column);
        c.set(at, alpha * sums[row] + (beta == 0 ? 0 : beta * c.at(at)));  // C may be garbage.
      }
    }
  }
}

// Returns 0, or `invalid` for a bad argument.
inline int enqueue(const Entry& entry, const Handle& handle, int invalid, const Product& product) {
  if (std::min({product.c.rows, product.c.columns, product.a.columns}) < 0 ||
      product.matrices < 0) {
    return entry.misuse("a negative size", invalid);
  }
  for (const Operand& operand : {product.a, product.b, product.c}) {
    if (!operand.has_valid_leading_dimension() || !operand.is_on_device(product.matrices)) {
      return entry.misuse("a bad leading dimension or pointer", invalid);
    }
  }
  Stream* stream = gpu().find<Stream>(handle.stream);
  if (!stream) return entry.misuse("no stream", invalid);
  stream->queue.push_back([product] {
    for (int i = 0; i < product.matrices; ++i) multiply(product, i);
  });
  return 0;
}

}  // namespace doubles

// The right-hand side of an integer product, in the panels that simd::IntegerPanel describes.
#pragma once

#include <vector>

#include "providers/cpu/packing.h"
#include "providers/cpu/simd/integer_kernels.h"

namespace spokert::cpu {

// Like Matrices, of int8 or uint8.
struct ByteMatrices {
  const SpkTensor& tensor;
  int64_t count, depth, columns;
  bool transposed;
  int64_t taps = 1;
};

// The weights are stored as int8, so uint8 ones and their zero points are 128 smaller.
struct IntegerWeights {
  IntegerWeights(Device& device, const ByteMatrices& from, const Allocate& allocate);

  int64_t count, depth, columns, steps;
  int64_t padded_columns;  // of one matrix: a whole number of panels
  int32_t shift;           // what was added to each weight
  std::vector<simd::IntegerPanel> panels;
  std::vector<int32_t> column_sums;  // as [matrix, padded column]
};

}  // namespace spokert::cpu

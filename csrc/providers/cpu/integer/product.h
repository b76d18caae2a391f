// The one product of 8-bit integers, on which IntegerLinear and IntegerConv rest.
#pragma once

#include <functional>
#include <vector>

#include "providers/cpu/integer/weights.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {

// One product for each of B's matrices. Their results lie side by side in the rows of Y.
struct IntegerProducts {
  int64_t rows;
  // Stores where `count` rows of one of the A's start, from row `first` on.
  std::function<void(int64_t matrix, int64_t first, int64_t count, const uint8_t** starts)>
      find_rows;
  std::vector<simd::Span> spans;  // the parts of a row, as long together as B is deep
  const IntegerWeights& b;
  // Only its members from `offsets` on are read, except for `row_sums` and `y_stride`. What it has
  // for each column is laid out as B's column sums are.
  simd::IntegerBlock result;
};

void multiply(Device& device, const Call& call, const IntegerProducts& products);

}  // namespace spokert::cpu

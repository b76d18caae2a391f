// Det, by Gaussian elimination with partial pivoting.
#include <algorithm>

#include "providers/cpu/convert.h"
#include "providers/cpu/device.h"
#include "providers/cpu/scalar.h"

namespace spokert::cpu {
namespace {

// The row, from `column` down, with the largest entry in that column, or with a NaN there.
double* pivot_row(double* matrix, int64_t order, int64_t column) {
  double* best = matrix + column * order;
  for (int64_t i = column + 1; i < order; ++i) {
    double* row = matrix + i * order;
    if (std::fabs(row[column]) > std::fabs(best[column]) || is_nan(row[column])) best = row;
  }
  return best;
}

// Destroys the matrix.
double eliminate(double* matrix, int64_t order) {
  long double product = 1;  // has the range for a partial product that float64 lacks
  for (int64_t column = 0; column < order; ++column) {
    double* top = matrix + column * order;
    if (double* pivot = pivot_row(matrix, order, column); pivot != top) {
      std::swap_ranges(top + column, top + order, pivot + column);
      product = -product;
    }
    if (top[column] == 0) return 0;
    product *= top[column];
    for (int64_t i = column + 1; i < order; ++i) {
      double* row = matrix + i * order;
      const double factor = row[column] / top[column];
      for (int64_t j = column + 1; j < order; ++j) row[j] -= factor * top[j];
    }
  }
  return static_cast<double>(product);
}

Kernel determinant(Device& device, const Node&) {
  return [&device](const Call& call) {
    const Shape input = call.shape(0);
    if (input.size() < 2 || input.back() != input.end()[-2]) {
      refuse("the last two axes of shape ", input, " must form square matrices");
    }
    const Shape batch(input.begin(), input.end() - 2);
    const int64_t order = input.back(), size = order * order;
    write_output(call, batch, call.dtype(0), SPK_FLOAT64, [&](void* y) {
      double* matrices = call.scratch<double>(input);
      convert(call.dtype(0), call.input(0), SPK_FLOAT64, matrices, element_count(input));
      device.pool.for_ranges(element_count(batch), size * order, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          static_cast<double*>(y)[i] = eliminate(matrices + i * size, order);
        }
      });
    });
  };
}

}  // namespace

Operators determinant_operators() { return {{{"Det", 11, 22, "T -> T", kFloats}, determinant}}; }

}  // namespace spokert::cpu

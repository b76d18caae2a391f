// Gemm and MatMul.
#include "ops/product.h"

#include "providers/fakelowp/operators.h"

namespace spokert::fakelowp {
namespace {

// With B's rows contiguous, the sums of a row of the result advance together, in vectors.
Numbers transposed(const Call& call, const Numbers& matrix) {
  const int64_t rows = matrix.shape[0], columns = matrix.shape[1];
  const Numbers result(call, {columns, rows});
  for (int64_t i = 0; i < matrix.count; ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

void multiply(const Call& call, const ops::Product& work, const Numbers& y) {
  const ops::Gemm& gemm = work.gemm;
  const int64_t m = gemm.m, n = gemm.n, depth = gemm.k;
  const Numbers a = load_numbers(call, 0), stored = load_numbers(call, 1), partial(call, {n});
  const Numbers b = gemm.transpose_b ? transposed(call, stored) : stored;
  const int64_t row_step = gemm.transpose_a ? 1 : depth, depth_step = gemm.transpose_a ? m : 1;
  for (int64_t row = 0; row < y.count / n; ++row) {
    const auto [a_matrix, b_matrix] = work.batch.offsets(row / m);
    const int64_t left = a_matrix * m * depth + row % m * row_step, right = b_matrix * depth * n;
    accumulate(depth, n, &y[row * n], partial.data, [&](int64_t k, int64_t j) {
      return a[left + k * depth_step] * b[right + k * n + j];
    });
  }
}

Kernel product(Device&, const Node& node) {
  return [op = ops::ProductOp(node)](const Call& call) {
    const ops::Product work = op.resolve(call);
    const Number alpha(work.gemm.alpha), beta(work.beta);
    const Numbers y(call, work.shape);
    if (y.count > 0) multiply(call, work, y);
    for (Number& each : y) each = alpha * each;
    if (work.bias) {
      const Numbers c = expand(call, load_numbers(call, 2), y.shape);
      for (int64_t i = 0; i < y.count; ++i) y[i] = y[i] + beta * c[i];
    }
    store(call, 0, call.dtype(0), y);
  };
}

}  // namespace

Operators product_operators() {
  return {
      {{"Gemm", 7, 29, "T T T? -> T", kReals}, product},
      {{"MatMul", 1, 13, "T T -> T", kReals}, product},
  };
}

}  // namespace spokert::fakelowp

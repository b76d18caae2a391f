// MatMul, Gemm, and Linear, which is a product with weights and its epilogue.
#include "ops/layers.h"
#include "providers/gpu/operators.h"
#include "providers/gpu/primitives.h"

namespace spokert::gpu {
namespace {

MatrixProducts dense_product(const Call& call, const ops::Gemm& gemm, float beta, void* y) {
  return {call.dtype(0),
          gemm,
          1,
          {call.input(0), gemm.transpose_a ? gemm.m : gemm.k, gemm.m * gemm.k},
          {call.input(1), gemm.transpose_b ? gemm.k : gemm.n, gemm.k * gemm.n},
          beta,
          {y, gemm.n, gemm.m * gemm.n}};
}

// A batched product takes one stride for each operand, so each row of the batch is one call.
void multiply_batch(const Primitives& steps, const Call& call, const ops::Broadcast& batch,
                    const MatrixProducts& first) {
  const ops::Broadcast::Axis& row = batch.axes.front();
  for (int64_t matrix = 0; matrix < batch.count; matrix += row.extent) {
    const auto [in_a, in_b] = batch.offsets(matrix);
    MatrixProducts products = first;
    const auto place = [&](auto& matrices, int64_t index, int64_t step) {
      matrices.data = advanced(matrices.data, index * matrices.matrix_stride, first.dtype);
      matrices.matrix_stride *= step;
    };
    products.count = row.extent;
    place(products.a, in_a, row.a_stride);
    place(products.b, in_b, row.b_stride);
    place(products.y, matrix, 1);
    steps.multiply(call, products);
  }
}

Kernel product(Device& device, const Node& node) {
  return [steps = Primitives(device), op = ops::ProductOp(node)](const Call& call) {
    const ops::Product work = op.resolve(call);
    void* y = call.output(0, work.shape);
    if (!y) return;
    if (work.bias) {
      steps.map(false, Operation::kConvert, {}, {call.tensor(2)}, work.shape,
                {y, Type(call.dtype(0))});
    }
    multiply_batch(steps, call, work.batch,
                   dense_product(call, work.gemm, work.bias ? work.beta : 0, y));
  };
}

Kernel linear(Device& device, const Node& node) {
  return [steps = Primitives(device), transposed = node.flag("transB"),
          activation = ops::fused_activation(node)](const Call& call) {
    const ops::Linear work = ops::resolve_linear(call, transposed);
    const ops::Gemm gemm{work.rows, work.columns, work.depth, false, transposed, 1};
    steps.layer(call, work.shape, activation,
                [&](void* sums) { steps.multiply(call, dense_product(call, gemm, 0, sums)); });
  };
}

}  // namespace

Operators product_operators() {
  return {
      {{"Gemm", 7, 29, "T T T? -> T", kReals}, product},
      {{"MatMul", 1, 13, "T T -> T", kReals}, product},
      {{"spokert.Linear", 1, 1, "T T T? T? -> T", kReals}, linear},
  };
}

}  // namespace spokert::gpu

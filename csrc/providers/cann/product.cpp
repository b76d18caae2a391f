// Gemm and MatMul.
#include "ops/product.h"

#include "providers/cann/operators.h"

namespace spokert::cann {
namespace {

constexpr size_t kMaxProductRank = 6;

Shape with_matrix(Shape batch, int64_t rows, int64_t columns, bool transposed = false) {
  batch.push_back(transposed ? columns : rows);
  batch.push_back(transposed ? rows : columns);
  return batch;
}

// A * B, plus `row` in each row where one is given. Only a single matrix can have that.
void multiply(Device& device, const Call& call, const ops::Product& work, const Tensor& y,
              const Tensor* row = nullptr) {
  const auto [m, n, k, transpose_a, transpose_b, alpha] = work.gemm;
  if (k == 0) return fill_with_zeros(device, y);
  MergedShapes batch(work.batch);
  const bool is_single = work.batch.count == 1;
  if (is_single) batch.a = batch.b = batch.y = {};
  if (batch.y.size() + 2 > kMaxProductRank) {
    refuse("a product of shape ", y.shape, " has more than ACL's ", kMaxProductRank, " axes");
  }
  std::vector<Tensor> inputs{Tensor::input(call, 0).as(with_matrix(batch.a, m, k, transpose_a)),
                             Tensor::input(call, 1).as(with_matrix(batch.b, k, n, transpose_b))};
  if (row) inputs.push_back(row->flat());
  const Tensor result = y.as(with_matrix(batch.y, m, n));
  if (is_single) {
    launch(device, "MatMulV2", inputs, result,
           {{"transpose_x1", transpose_a}, {"transpose_x2", transpose_b}});
  } else {
    launch(device, "BatchMatMul", inputs, result,
           {{"adj_x1", transpose_a}, {"adj_x2", transpose_b}});
  }
}

void multiply_and_scale(Device& device, const Call& call, const ops::Product& work,
                        const Tensor& y) {
  if (work.gemm.alpha == 1) return multiply(device, call, work, y);
  const Tensor unscaled = Tensor::scratch(call, y.shape);
  multiply(device, call, work, unscaled);
  launch(device, "Muls", {unscaled.flat()}, y.flat(), {{"value", work.gemm.alpha}});
}

// As in a fully connected layer, which is then one launch.
bool adds_plain_row(const ops::Product& work, const Tensor& c) {
  const ops::Gemm& gemm = work.gemm;
  return gemm.alpha == 1 && work.beta == 1 && gemm.k > 0 && work.batch.count == 1 &&
         c.count() == gemm.n && (c.shape.empty() || c.shape.back() == gemm.n);
}

Kernel product(Device& device, const Node& node) {
  return [&device, op = ops::ProductOp(node)](const Call& call) {
    const ops::Product work = op.resolve(call);
    const Tensor y = Tensor::output(call, work.shape);
    if (y.empty()) return;
    if (!work.bias) return multiply_and_scale(device, call, work, y);
    const Tensor c = Tensor::input(call, 2);
    if (adds_plain_row(work, c)) return multiply(device, call, work, y, &c);
    const Tensor scaled = Tensor::scratch(call, y.shape);
    multiply_and_scale(device, call, work, scaled);
    combine(device, "Axpy", scaled, c, y, {{"alpha", work.beta}});
  };
}

}  // namespace

Operators product_operators() {
  return {
      {{"Gemm", 7, 29, "T T T? -> T", kNpuFloats}, product, has_ranks_up_to<kMaxProductRank>},
      {{"MatMul", 1, 13, "T T -> T", kNpuFloats}, product, has_ranks_up_to<kMaxProductRank>},
  };
}

}  // namespace spokert::cann

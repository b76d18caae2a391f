#include "providers/gpu/primitives.h"

#include <algorithm>

#include "ops/layers.h"

namespace spokert::gpu {

Primitives::Primitives(Device& device)
    : device_(device),
      map_reals_(device, "spk_map_reals"),
      map_integers_(device, "spk_map_integers"),
      copy_(device, "spk_copy"),
      fill_(device, "spk_fill") {}

void Primitives::map(bool on_host, Operation operation, const Activation& activation,
                     const Operands& operands, const Shape& shape, Output y) const {
  const Walk walk = walk_over(shape, operands.data(), operands.size());
  const Input a = input_of(operands[0]), b = input_of(operands[1]), c = input_of(operands[2]);
  if (is_real(a.type) || is_real(b.type)) {
    map_reals_(on_host, walk.count, walk, operation, activation, a, b, c, y);
  } else {
    map_integers_(on_host, walk.count, walk, operation, a, b, c, y);
  }
}

void Primitives::copy(bool on_host, const ops::StridedCopy& copy, SpkDtype dtype, const void* x,
                      void* y) const {
  if (copy.count == 0) return;
  x = advanced(x, copy.from_offset, dtype);
  y = advanced(y, copy.to_offset, dtype);
  // Rows that are contiguous on both sides move in the widest unit that divides every step.
  const auto& row = copy.axes.front();
  const int64_t size = dtype_size(dtype);
  int64_t steps = row.from_stride == 1 && row.to_stride == 1 ? row.extent : 1;
  for (size_t i = 1; i < copy.axes.size(); ++i) {
    steps |= std::abs(copy.axes[i].from_stride) | std::abs(copy.axes[i].to_stride);
  }
  const int unit = std::max<int>(size, widest_unit(x, y, steps * size));
  const int64_t merged = unit / size;
  Walk walk{};
  add_axis(walk, {row.extent / merged, {row.from_stride, row.to_stride}});
  for (size_t i = 1; i < copy.axes.size(); ++i) {
    const auto& [extent, from_stride, to_stride] = copy.axes[i];
    add_axis(walk, {extent, {from_stride / merged, to_stride / merged}});
  }
  copy_(on_host, walk.count, walk, unit, x, y);
}

void Primitives::fill(bool on_host, int64_t count, SpkDtype dtype, int64_t bits, void* y) const {
  fill_(on_host, count, count, static_cast<int>(dtype_size(dtype)), bits, y);
}

void Primitives::multiply(const Call& call, MatrixProducts products) const {
  ops::Gemm& gemm = products.gemm;
  if (gemm.k == 0) {  // A column of zeros times a row of them gives the same, and scales Y too.
    const int64_t length = std::max(gemm.m, gemm.n);
    float* zeros = call.scratch<float>({length});
    fill(false, length, SPK_FLOAT32, 0, zeros);
    gemm = {gemm.m, gemm.n, 1, false, true, gemm.alpha};
    products.a = products.b = {zeros, 1, 0};
  }
  device_.multiply(products);
}

void Primitives::layer(const Call& call, const Shape& shape, const Activation& activation,
                       const std::function<void(void*)>& compute) const {
  ops::check_bias(call, shape);
  const SpkDtype dtype = call.dtype(0);
  Operands terms{view_of(dtype, shape, nullptr), call.tensor(2), call.tensor(3)};
  const Shape result = ops::broadcast_shape(terms.data(), terms.size());
  void* y = call.output(0, result);
  if (!y) return;
  void* sums =
      result == shape ? y : call.scratch<char>({static_cast<int64_t>(byte_size(dtype, shape))});
  compute(sums);
  if (!call.has_input(2) && !call.has_input(3) && activation.kind == Activation::kNone) return;
  terms[0].data = sums;
  map(false, Operation::kAddThree, activation, terms, result, {y, Type(dtype)});
}

}  // namespace spokert::gpu

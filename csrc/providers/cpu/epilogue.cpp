#include "providers/cpu/epilogue.h"

#include "providers/cpu/combine.h"

namespace spokert::cpu {

void compute_output(const Device& device, const Call& call, const Shape& shape,
                    const Activation& activation,
                    const std::function<void(const simd::Epilogue&, float*)>& compute) {
  ops::check_bias(call, shape);
  const float *bias = call.input<float>(2), *residual = call.input<float>(3);
  if (!call.has_input(3) || call.shape(3) == shape) {
    if (float* y = call.output<float>(0, shape)) compute({bias, residual, activation}, y);
    return;
  }
  const ops::Broadcast walk = ops::broadcast(shape, call.shape(3));
  float* y = call.output<float>(0, walk.shape);
  if (!y) return;
  float* sums = walk.shape == shape ? y : call.scratch<float>(shape);
  compute({bias, nullptr, {}}, sums);
  combine(walk, sums, residual, y, std::plus<>());
  device.simd.activate(activation, y, walk.count, y);
}

void finish_rows(const Device& device, const simd::Epilogue& epilogue, int64_t rows,
                 int64_t columns, float* y) {
  const auto add = [columns](const float* term, float* row) {
    for (int64_t i = 0; term && i < columns; ++i) row[i] += term[i];
  };
  for (int64_t row = 0; row < rows; ++row) {
    add(epilogue.bias, y + row * columns);
    add(advanced(epilogue, 0, row * columns).residual, y + row * columns);
  }
  device.simd.activate(epilogue.activation, y, rows * columns, y);
}

}  // namespace spokert::cpu

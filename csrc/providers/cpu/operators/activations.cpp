// The float32 activations that have vector kernels.
#include "providers/cpu/epilogue.h"

namespace spokert::cpu {
namespace {

Kernel activation(Device& device, const Node& node) {
  return [&device, function = ops::own_activation(node)](const Call& call) {
    constexpr int64_t kCost = 2;
    const Shape shape = call.shape(0);
    const float* x = call.input<float>(0);
    float* y = call.output<float>(0, shape);
    device.pool.for_ranges(element_count(shape), kCost, [&](int64_t begin, int64_t end) {
      device.simd.activate(function, x + begin, end - begin, y + begin);
    });
  };
}

}  // namespace

Operators activations_operators() {
  const auto row = [](const char* name, int32_t first, int32_t last) -> Operator<Device> {
    return {{name, first, last, "T -> T", kFloat32}, activation};
  };
  return {row("Relu", 1, 14),  row("LeakyRelu", 1, 16),   row("Sigmoid", 1, 13),
          row("Tanh", 1, 13),  row("Erf", 9, 13),         row("Exp", 1, 13),
          row("Gelu", 20, 20), row("HardSigmoid", 1, 22), row("HardSwish", 14, 22),
          row("Swish", 24, 24)};
}

}  // namespace spokert::cpu

// QuantizedAdd: DequantizeLinear of two tensors, Add, an optional Relu, and QuantizeLinear.
#include <cmath>

#include "providers/cpu/combine.h"
#include "providers/cpu/device.h"
#include "providers/cpu/integer/quantization.h"

namespace spokert::cpu {
namespace {

// Each zero point follows its scale.
enum Input { kA, kAScale, kB = 3, kBScale, kYScale = 6 };

Kernel quantized_add(Device& device, const Node& node) {
  return [&device, lowest = node.flag("relu") ? 0 : -INFINITY,
          dtype = node.output(0).dtype](const Call& call) {
    const simd::Quantization from_a = quantization(call, kAScale, dtype),
                             from_b = quantization(call, kBScale, dtype),
                             to = quantization(call, kYScale, dtype);
    const ops::Broadcast walk = ops::broadcast(call.shape(kA), call.shape(kB));
    auto* y = call.output<uint8_t>(0, walk.shape);
    if (!y) return;
    const auto expanded = [&](Input input) -> const uint8_t* {
      if (element_count(call.shape(input)) == walk.count) return call.input<uint8_t>(input);
      auto* whole = call.scratch<uint8_t>(walk.shape);
      combine(walk, call.input<uint8_t>(kA), call.input<uint8_t>(kB), whole,
              [input](uint8_t a, uint8_t b) { return input == kA ? a : b; });
      return whole;
    };
    const uint8_t *a = expanded(kA), *b = expanded(kB);
    device.pool.for_ranges(walk.count, 2, [&](int64_t begin, int64_t end) {
      device.integers.add(a + begin, from_a, b + begin, from_b, lowest, end - begin, to, y + begin);
    });
  };
}

}  // namespace

Operators quantized_add_operators() {
  constexpr DtypeSet kBytes = dtype_set(SPK_INT8) | dtype_set(SPK_UINT8);
  return {{{"spokert.QuantizedAdd", 1, 1, "T f T? T f T? f T? -> T", kBytes}, quantized_add}};
}

}  // namespace spokert::cpu

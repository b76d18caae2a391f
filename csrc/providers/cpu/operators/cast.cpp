// Changes of dtype.
#include "providers/cpu/convert.h"
#include "providers/cpu/device.h"

namespace spokert::cpu {
namespace {

// Writes the output as if it had the type `to`.
Kernel conversion(Device& device, SpkDtype from, SpkDtype to) {
  return [&device, from, to](const Call& call) {
    constexpr int64_t kCost = 2;
    const Shape shape = call.shape(0);
    const char* x = call.input<char>(0);
    char* y = call.output<char>(0, shape);
    device.pool.for_ranges(element_count(shape), kCost, [&](int64_t begin, int64_t end) {
      convert(from, x + begin * dtype_size(from), to, y + begin * dtype_size(to), end - begin);
    });
  };
}

Kernel cast(Device& device, const Node& node) {
  const SpkDtype from = node.input(0).dtype, to = node.output(0).dtype;
  if (from == to) return [](const Call& call) { call.share(0, 0, call.shape(0)); };
  return conversion(device, from, to);
}

Kernel cast_like(Device& device, const Node& node) {
  return cast(device, node).using_input(1, SPK_USE_SHAPE);
}

Kernel bit_cast(Device& device, const Node& node) {
  return conversion(device, node.input(0).dtype, node.input(0).dtype);
}

bool keeps_size(const Node& node) {
  return dtype_size(node.input(0).dtype) == dtype_size(node.output(0).dtype);
}

}  // namespace

Operators cast_operators() {
  return {
      {{"BitCast", 26, 26, "T -> *", kAnyType}, bit_cast, keeps_size},
      {{"Cast", 6, 28, "T -> *", kAnyType}, cast},
      {{"CastLike", 15, 25, "T U -> U", kAnyType}, cast_like},
  };
}

}  // namespace spokert::cpu

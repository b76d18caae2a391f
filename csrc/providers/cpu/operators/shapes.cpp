// The operators that read no element of a tensor, only shapes.
#include <algorithm>

#include "ops/generate.h"
#include "ops/reshape.h"
#include "providers/cpu/copy.h"
#include "providers/cpu/device.h"

namespace spokert::cpu {
namespace {

template <ops::ShapeRule (*kRule)(const Node&)>
Kernel reshaped(Device&, const Node& node) {
  return [rule = kRule(node)](const Call& call) { call.share(0, 0, rule(call)); };
}

Kernel shape(Device&, const Node& node) {
  const auto report = [rule = ops::reported_extents(node)](const Call& call) {
    const Shape extents = rule(call);
    auto* y = call.output<int64_t>(0, {static_cast<int64_t>(extents.size())});
    std::copy(extents.begin(), extents.end(), y);
  };
  return Kernel(report).using_input(0, SPK_USE_SHAPE);
}

Kernel size(Device&, const Node&) {
  const auto report = [](const Call& call) {
    *call.output<int64_t>(0, {}) = element_count(call.shape(0));
  };
  return Kernel(report).using_input(0, SPK_USE_SHAPE);
}

Kernel constant_of_shape(Device& device, const Node& node) {
  return [&device, value = ops::fill_value(node),
          size = dtype_size(node.output(0).dtype)](const Call& call) {
    const ops::View y = ops::View::dense(call.integers(0));
    fill(device.pool, y, size, value, call.output(0, y.shape));
  };
}

const void* one_of(SpkDtype dtype) {
  static constexpr Half kHalf{0x3c00};
  static constexpr float kFloat = 1;
  static constexpr double kDouble = 1;
  static constexpr uint64_t kInteger = 1;  // of any size, as the machine is little-endian
  if (dtype == SPK_FLOAT16) return &kHalf;
  if (dtype == SPK_FLOAT32) return &kFloat;
  if (dtype == SPK_FLOAT64) return &kDouble;
  return &kInteger;
}

Kernel eye_like(Device& device, const Node& node) {
  const auto draw = [&device, dtype = node.output(0).dtype,
                     k = node.integer("k", 0)](const Call& call) {
    const Shape shape = call.shape(0);
    if (shape.size() != 2) refuse("the input must be a matrix, not ", shape);
    void* y = call.output(0, shape);
    fill(device.pool, ops::View::dense(shape), dtype_size(dtype), nullptr, y);
    if (k <= -shape[0] || k >= shape[1]) return;
    const int64_t row = std::max<int64_t>(-k, 0), column = row + k;
    const ops::View diagonal{
        {std::min(shape[0] - row, shape[1] - column)}, {shape[1] + 1}, row * shape[1] + column};
    fill(device.pool, diagonal, dtype_size(dtype), one_of(dtype), y);
  };
  return Kernel(draw).using_input(0, SPK_USE_SHAPE);
}

}  // namespace

Operators shapes_operators() {
  return {
      {{"ConstantOfShape", 9, 25, "l -> T", kAnyType}, constant_of_shape},
      {{"EyeLike", 9, 22, "* -> T", kAnyType}, eye_like},
      {{"Flatten", 1, 25, "T -> T", kAnyType}, reshaped<ops::flatten>},
      {{"Identity", 1, 25, "T -> T", kAnyType}, reshaped<ops::identity>},
      {{"Reshape", 5, 25, "T l -> T", kAnyType}, reshaped<ops::reshape>},
      {{"Shape", 1, 25, "T -> l", kAnyType}, shape},
      {{"Size", 1, 25, "T -> l", kAnyType}, size},
      {{"Squeeze", 1, 25, "T l? -> T", kAnyType}, reshaped<ops::squeeze>},
      {{"Unsqueeze", 1, 25, "T l? -> T", kAnyType}, reshaped<ops::unsqueeze>},
  };
}

}  // namespace spokert::cpu

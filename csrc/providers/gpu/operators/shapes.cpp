// The operators that read no element on the device: they report a shape, change one, or fill one.
#include <algorithm>
#include <cstring>

#include "ops/generate.h"
#include "ops/reshape.h"
#include "providers/gpu/operators.h"
#include "providers/gpu/primitives.h"

namespace spokert::gpu {
namespace {

template <ops::ShapeRule (*kRule)(const Node&)>
Kernel reshaped(Device&, const Node& node) {
  return on_demand([rule = kRule(node)](const Call& call) { call.share(0, 0, rule(call)); }, node,
                   1);
}

Kernel shape(Device&, const Node& node) {
  const auto report = [rule = ops::reported_extents(node)](const Call& call) {
    const Shape extents = rule(call);
    void* y = call.host_output(0, {static_cast<int64_t>(extents.size())});
    std::copy(extents.begin(), extents.end(), static_cast<int64_t*>(y));
  };
  return Kernel(report).using_input(0, SPK_USE_SHAPE);
}

Kernel size(Device&, const Node&) {
  const auto report = [](const Call& call) {
    *static_cast<int64_t*>(call.host_output(0, {})) = element_count(call.shape(0));
  };
  return Kernel(report).using_input(0, SPK_USE_SHAPE);
}

Kernel constant_of_shape(Device& device, const Node& node) {
  const SpkDtype dtype = node.output(0).dtype;
  int64_t bits = 0;
  if (const void* value = ops::fill_value(node)) std::memcpy(&bits, value, dtype_size(dtype));
  const auto fill = [steps = Primitives(device), dtype, bits](const Call& call) {
    const Shape shape = call.integers(0);
    const Site site(call, 0, dtype, shape);
    steps.fill(site.is_host(), element_count(shape), dtype, bits, site.output(0, shape));
  };
  return on_demand(fill, node, 0);
}

// Its integers are positions, which Gather checks on the host.
Kernel range(Device&, const Node& node) {
  const auto count_up = [](const Call& call) {
    const int64_t start = call.integer(0), delta = call.integer(2);
    const int64_t count = ops::range_length(start, call.integer(1), delta);
    const Output y{call.host_output(0, {count}), Type(call.dtype(0))};
    for (int64_t i = 0; i < count; ++i) {
      store(y, i, static_cast<Index>(start + i * static_cast<uint64_t>(delta)));
    }
  };
  return on_demand(count_up, node, 0);
}

}  // namespace

Operators shape_operators() {
  return {
      {{"ConstantOfShape", 9, 25, "l -> T", kAnyType}, constant_of_shape},
      {{"Flatten", 1, 25, "T -> T", kAnyType}, reshaped<ops::flatten>},
      {{"Identity", 1, 25, "T -> T", kAnyType}, reshaped<ops::identity>},
      {{"Range", 11, 27, "T T T -> T", kInt32 | kInt64}, range},
      {{"Reshape", 5, 25, "T l -> T", kAnyType}, reshaped<ops::reshape>},
      {{"Shape", 1, 25, "T -> l", kAnyType}, shape},
      {{"Size", 1, 25, "T -> l", kAnyType}, size},
      {{"Squeeze", 1, 25, "T l? -> T", kAnyType}, reshaped<ops::squeeze>},
      {{"Unsqueeze", 1, 25, "T l? -> T", kAnyType}, reshaped<ops::unsqueeze>},
  };
}

}  // namespace spokert::gpu

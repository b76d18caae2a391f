// The Gather and Scatter operators. Each pair finds the same blocks, to read them or to write them.
#include "providers/cpu/gather.h"

#include "ops/gather.h"
#include "providers/cpu/device.h"

namespace spokert::cpu {
namespace {

Kernel gather_slices(Device& device, const Node& node) {
  return [&device, axis = node.integer("axis", 0)](const Call& call) {
    const Shape data = call.shape(0);
    const Blocks blocks = slices_at(data, axis, call.integers(1));
    void* y = call.output(0, ops::Gather(data, call.shape(1), axis).shape);
    gather(device.pool, blocks, dtype_size(call.dtype(0)), call.input(0), y);
  };
}

}  // namespace

Operators gather_operators() {
  return {
      {{"Gather", 1, 13, "T i -> T", kAnyType}, gather_slices},
  };
}

}  // namespace spokert::cpu

// The Gather and Scatter operators. Each pair finds the same blocks, to read them or to write them.
#include "providers/cpu/gather.h"

#include <cstring>
#include <optional>

#include "ops/extents.h"
#include "ops/gather.h"
#include "providers/cpu/convert.h"
#include "providers/cpu/copy.h"
#include "providers/cpu/device.h"
#include "providers/cpu/scatter_reduce.h"

namespace spokert::cpu {
namespace {

// The blocks of the first input that the second names, and their shape when they are packed.
struct Selection {
  Blocks blocks;
  Shape shape;
};
using Selector = std::function<Selection(const Call&)>;

Selector slices(const Node& node) {
  return [axis = node.integer("axis", 0)](const Call& call) {
    const Shape data = call.shape(0);
    return Selection{slices_at(data, axis, call.integers(1)),
                     ops::Gather(data, call.shape(1), axis).shape};
  };
}

Selector elements(const Node& node) {
  return [axis = node.integer("axis", 0)](const Call& call) {
    const Shape shape = call.shape(1);
    return Selection{elements_at(call.shape(0), axis, shape, call.integers(1)), shape};
  };
}

Selector tuples(const Node& node) {
  return [batch_axes = node.integer("batch_dims", 0)](const Call& call) {
    const Shape data = call.shape(0);
    Shape shape = call.shape(1);
    Blocks blocks = tuples_at(data, batch_axes, shape, call.integers(1));
    const auto unindexed = data.begin() + batch_axes + shape.back();
    shape.insert(shape.erase(shape.end() - 1), unindexed, data.end());
    return Selection{std::move(blocks), std::move(shape)};
  };
}

template <Selector (*kSelector)(const Node&)>
Kernel gathered(Device& device, const Node& node) {
  return [&device, select = kSelector(node)](const Call& call) {
    const auto [blocks, shape] = select(call);
    gather(device.pool, blocks, dtype_size(call.dtype(0)), call.input(0), call.output(0, shape));
  };
}

std::optional<Combination> reduction_of(const Node& node) {
  const size_t choice = node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  return choice > 0 ? std::optional(Combination(choice - 1)) : std::nullopt;
}

void update(ThreadPool& pool, const Call& call, const Selection& places,
            std::optional<Combination> reduction) {
  if (call.shape(2) != places.shape) {
    refuse("the updates must have the shape ", places.shape, ", not ", call.shape(2));
  }
  const Shape shape = call.shape(0);
  const int64_t count = element_count(shape);
  const SpkDtype dtype = call.dtype(0), working = reduction ? combining_type(dtype) : dtype;
  write_output(call, shape, dtype, working, [&](void* y) {
    copy_elements(pool, count, dtype_size(working), input_as(call, 0, working), y);
    if (!reduction) return scatter(places.blocks, dtype_size(dtype), call.input(2), y);
    scatter_reduce(places.blocks, *reduction, working, input_as(call, 2, working), y, count);
  });
}

template <Selector (*kSelector)(const Node&)>
Kernel scattered(Device& device, const Node& node) {
  return [&device, select = kSelector(node), reduction = reduction_of(node)](const Call& call) {
    update(device.pool, call, select(call), reduction);
  };
}

Kernel one_hot(Device& device, const Node& node) {
  return [&device, signed_axis = node.integer("axis", -1),
          wraps = node.version() >= 11](const Call& call) {
    const auto depth = scalar_as<int64_t>(call, 1, "depth");
    if (depth < 0) refuse("the depth must not be negative, but is ", depth);
    if (element_count(call.shape(2)) != 2) refuse("values must be [off, on], not ", call.shape(2));
    Shape shape = call.shape(0);
    const int64_t count = element_count(shape), size = dtype_size(call.dtype(2));
    const size_t axis = ops::distinct_axes({signed_axis}, shape.size() + 1)[0];
    const int64_t inner = ops::count_between(shape, axis, shape.size());
    shape.insert(shape.begin() + axis, depth);
    char* y = call.output<char>(0, shape);
    fill(device.pool, ops::View::dense(shape), size, call.input(2), y);
    const int64_t* indices = input_as<int64_t>(call, 0);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = indices[i] < 0 && wraps ? indices[i] + depth : indices[i];
      if (index < 0 || index >= depth) continue;
      const int64_t place = (i / inner * depth + index) * inner + i % inner;
      std::memcpy(y + place * size, call.input<char>(2) + size, size);
    }
  };
}

}  // namespace

Operators gather_operators() {
  return {
      {{"Gather", 1, 13, "T i -> T", kAnyType}, gathered<slices>},
      {{"GatherElements", 11, 13, "T i -> T", kAnyType}, gathered<elements>},
      {{"GatherND", 11, 29, "T i -> T", kAnyType}, gathered<tuples>},
      {{"OneHot", 9, 28, "n n T -> T", kAnyType}, one_hot},
      {{"Scatter", 9, 11, "T i T -> T", kAnyType}, scattered<elements>},
      {{"ScatterElements", 11, 29, "T i T -> T", kAnyType}, scattered<elements>},
      {{"ScatterND", 11, 29, "T i T -> T", kAnyType}, scattered<tuples>},
  };
}

}  // namespace spokert::cpu

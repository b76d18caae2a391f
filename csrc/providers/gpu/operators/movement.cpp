// The operators that move elements of any type: strided copies, and Gather.
#include "ops/gather.h"
#include "ops/rearrange.h"
#include "providers/gpu/operators.h"
#include "providers/gpu/primitives.h"

namespace spokert::gpu {
namespace {

// The first `moved` inputs are data, and the others say how to move it.
Kernel rearrange_kernel(Device& device, const Node& node, ops::Rearrangement rule, size_t moved) {
  const auto run = [steps = Primitives(device), rule = std::move(rule), moved](const Call& call) {
    const std::vector<ops::Assembly> outputs = rule(call);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& [shape, moves] = outputs[i];
      if (outputs[i].is_whole_input(call)) {
        call.share(i, moves[0].input, shape);
        continue;
      }
      const Site site(call, moved, call.dtype(0), shape);
      void* y = site.output(i, shape);
      for (const auto& [input, copy] : moves) {
        steps.copy(site.is_host(), copy, call.dtype(0), site.input(input).data, y);
      }
    }
  };
  return on_demand(run, node, moved);
}

template <ops::Rearrangement (*kRule)(const Node&)>
Kernel rearranged(Device& device, const Node& node) {
  return rearrange_kernel(device, node, kRule(node), 1);
}

Kernel concat(Device& device, const Node& node) {
  return rearrange_kernel(device, node, ops::concat(node), node.input_count());
}

// A kernel cannot report an error, so the host does this. Tokens and positions are there already.
void check_indices(const Call& call, const ops::Gather& work) {
  const Input indices{call.fetch(1, SPK_USE_HOST_DATA), Type(call.dtype(1))};
  for (int64_t i = 0; i < work.count; ++i) {
    ops::position_of(load_integer(indices, i), work.axis, work.extent);
  }
}

Kernel gather(Device& device, const Node& node) {
  const Elementwise<decltype(spk_gather), gather_unit> launch(device, "spk_gather");
  const auto run = [launch, axis = node.integer("axis", 0)](const Call& call) {
    const ops::Gather work(call.shape(0), call.shape(1), axis);
    check_indices(call, work);
    const Site site(call, 2, call.dtype(0), work.shape);
    void* y = site.output(0, work.shape);
    if (!y) return;
    const void* x = site.input(0).data;
    const int64_t slice = work.inner * dtype_size(call.dtype(0));
    const int unit = widest_unit(x, y, slice);
    const int64_t count = work.outer * work.count * (slice / unit);
    launch(site.is_host(), count, count, Lookup{work.extent, work.count, slice / unit}, unit, x,
           input_of(site.input(1)), y);
  };
  return on_demand(run, node, 2);
}

}  // namespace

Operators movement_operators() {
  return {
      {{"Concat", 4, 13, "T+ -> T", kAnyType}, concat},
      {{"DepthToSpace", 1, 28, "T -> T", kAnyType}, rearranged<ops::depth_to_space>},
      {{"Expand", 8, 13, "T l -> T", kAnyType}, rearranged<ops::expand>},
      {{"Gather", 1, 13, "T i -> T", kAnyType}, gather},
      {{"Slice", 1, 13, "T i? i? i? i? -> T", kAnyType}, rearranged<ops::slice>},
      {{"SpaceToDepth", 1, 28, "T -> T", kAnyType}, rearranged<ops::space_to_depth>},
      {{"Split", 2, 18, "T l? -> T+", kAnyType}, rearranged<ops::split>},
      {{"Tile", 6, 13, "T l -> T", kAnyType}, rearranged<ops::tile>},
      {{"Transpose", 1, 25, "T -> T", kAnyType}, rearranged<ops::transpose>},
  };
}

}  // namespace spokert::gpu

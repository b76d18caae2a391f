// The operators whose outputs are strided copies of their inputs.
#include "ops/rearrange.h"

#include "providers/cpu/copy.h"
#include "providers/cpu/device.h"

namespace spokert::cpu {
namespace {

void assemble(ThreadPool& pool, const Call& call, size_t output, const ops::Assembly& assembly) {
  if (assembly.is_whole_input(call)) {
    return call.share(output, assembly.moves[0].input, assembly.shape);
  }
  void* y = call.output(output, assembly.shape);
  for (const auto& [input, copy] : assembly.moves) {
    copy_strided(pool, copy, dtype_size(call.dtype(input)), call.input(input), y);
  }
}

Kernel kernel_of(Device& device, ops::Rearrangement rule) {
  return [&device, rule = std::move(rule)](const Call& call) {
    size_t output = 0;
    for (const ops::Assembly& assembly : rule(call))
      assemble(device.pool, call, output++, assembly);
  };
}

template <ops::Rearrangement (*kRule)(const Node&)>
Kernel rearranged(Device& device, const Node& node) {
  return kernel_of(device, kRule(node));
}

}  // namespace

Operators rearrange_operators() {
  return {
      {{"Concat", 4, 13, "T+ -> T", kAnyType}, rearranged<ops::concat>},
      {{"DepthToSpace", 1, 28, "T -> T", kAnyType}, rearranged<ops::depth_to_space>},
      {{"Expand", 8, 13, "T l -> T", kAnyType}, rearranged<ops::expand>},
      {{"Slice", 1, 13, "T i? i? i? i? -> T", kAnyType}, rearranged<ops::slice>},
      {{"SpaceToDepth", 1, 28, "T -> T", kAnyType}, rearranged<ops::space_to_depth>},
      {{"Split", 2, 18, "T l? -> T+", kAnyType}, rearranged<ops::split>},
      {{"Tile", 6, 13, "T l -> T", kAnyType}, rearranged<ops::tile>},
      {{"Transpose", 1, 25, "T -> T", kAnyType}, rearranged<ops::transpose>},
  };
}

}  // namespace spokert::cpu

// The operators that only move elements. They round nothing.
#include "ops/rearrange.h"
#include "ops/reshape.h"
#include "providers/fakelowp/operators.h"

namespace spokert::fakelowp {
namespace {

template <ops::ShapeRule (*kRule)(const Node&)>
Kernel view(Device&, const Node& node) {
  return [rule = kRule(node)](const Call& call) { call.share(0, 0, rule(call)); };
}

void copy_elements(const ops::StridedCopy& copy, size_t size, const char* x, char* y) {
  for (int64_t i = 0; i < copy.count; ++i) {
    int64_t from = copy.from_offset, to = copy.to_offset, rest = i;
    for (const auto& [extent, from_stride, to_stride] : copy.axes) {
      from += rest % extent * from_stride;
      to += rest % extent * to_stride;
      rest /= extent;
    }
    std::memcpy(y + to * size, x + from * size, size);
  }
}

Kernel assembly_kernel(ops::Rearrangement rule) {
  return [rule = std::move(rule)](const Call& call) {
    size_t output = 0;
    for (const auto& [shape, moves] : rule(call)) {
      char* y = call.output<char>(output++, shape);
      for (const auto& [input, copy] : moves) {
        copy_elements(copy, dtype_size(call.dtype(0)), call.input<char>(input), y);
      }
    }
  };
}

template <ops::Rearrangement (*kRule)(const Node&)>
Kernel assembled(Device&, const Node& node) {
  return assembly_kernel(kRule(node));
}

}  // namespace

Operators movement_operators() {
  constexpr DtypeSet kData = kReals | kBytes;
  return {
      {{"Concat", 4, 13, "T+ -> T", kData}, assembled<ops::concat>},
      {{"Flatten", 1, 25, "T -> T", kData}, view<ops::flatten>},
      {{"Identity", 1, 25, "T -> T", kAnyType}, view<ops::identity>},
      {{"Reshape", 5, 25, "T l -> T", kData}, view<ops::reshape>},
      {{"Slice", 1, 13, "T i? i? i? i? -> T", kData}, assembled<ops::slice>},
      {{"Split", 2, 18, "T l? -> T+", kData}, assembled<ops::split>},
      {{"Squeeze", 1, 25, "T l? -> T", kData}, view<ops::squeeze>},
      {{"Transpose", 1, 25, "T -> T", kData}, assembled<ops::transpose>},
      {{"Unsqueeze", 1, 25, "T l? -> T", kData}, view<ops::unsqueeze>},
  };
}

}  // namespace spokert::fakelowp

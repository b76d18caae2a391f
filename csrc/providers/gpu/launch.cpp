#include "providers/gpu/launch.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "ops/broadcast.h"

namespace spokert::gpu {

static_assert(Type::kFloat32 == Type(SPK_FLOAT32) && Type::kFloat16 == Type(SPK_FLOAT16) &&
              Type::kInt8 == Type(SPK_INT8) && Type::kUint8 == Type(SPK_UINT8) &&
              Type::kInt32 == Type(SPK_INT32) && Type::kInt64 == Type(SPK_INT64) &&
              Type::kBool == Type(SPK_BOOL));

Grid grid_for(int64_t threads) {
  // Enough to fill the largest GPU several times. The kernels loop over what is left.
  constexpr int64_t kMostBlocks = 8192;
  return {static_cast<unsigned>(std::min(divide_up(threads, kBlockSize), kMostBlocks)), kBlockSize};
}

int widest_unit(const void* from, const void* to, int64_t bytes) {
  constexpr uintptr_t kWidest = 16;
  const uintptr_t bits =
      reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to) | bytes | kWidest;
  return static_cast<int>(bits & -bits);
}

void add_axis(Walk& walk, const Walk::Axis& axis) {
  if (walk.rank == kMaxAxes) refuse("the GPU cannot walk more than ", kMaxAxes, " separate axes");
  walk.count = walk.rank == 0 ? axis.extent : walk.count * axis.extent;
  walk.axes[walk.rank++] = axis;
}

Walk walk_over(const Shape& shape, const SpkTensor* operands, size_t count) {
  const ops::BroadcastAxes merged(shape, operands, count);
  Walk walk{};
  for (size_t i = 0; i < merged.rank; ++i) {
    const auto& [extent, strides] = merged.axes[i];
    add_axis(walk, {extent, {strides[0], strides[1], strides[2]}});
  }
  return walk;
}

Site::Site(const Call& call, size_t inputs, SpkDtype dtype, const Shape& shape) : call_(call) {
  // Integers are shapes, or the positions and masks that are built from them. Among reals, only a
  // single one is likely to come from a shape, as attention's scale does.
  constexpr int64_t kMostIntegers = 4096;
  DtypeSet types = dtype_set(dtype);
  bool has_data = true;
  for (size_t i = 0; i < inputs; ++i) {
    types |= dtype_set(call.dtype(i));
    has_data &= !call.has_input(i) || call.input(i) || element_count(call.shape(i)) == 0;
  }
  is_host_ = has_data && element_count(shape) <= (types & kFloats ? 1 : kMostIntegers);
}

SpkTensor Site::input(size_t index) const {
  SpkTensor tensor = call_.tensor(index);
  if (!is_host_ && call_.has_input(index)) tensor.data = call_.fetch(index, SPK_USE_DATA);
  return tensor;
}

void* Site::output(size_t index, const Shape& shape) const {
  return is_host_ ? call_.host_output(index, shape) : call_.output(index, shape);
}

Kernel on_demand(Kernel kernel, const Node& node, size_t count) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    kernel = std::move(kernel).using_input(i, i < count ? SPK_USE_ON_DEMAND : SPK_USE_HOST_DATA);
  }
  return kernel;
}

}  // namespace spokert::gpu

// The kernels for CPUExecutionProvider.
#include <algorithm>

#include "elements.h"

namespace preprocess::cpu {
namespace {

// Calls `body` with each offset. Only the outer loops cost a division.
template <typename Body>
void for_each(const Walk& walk, int64_t start, Body body) {
  const int64_t length = walk.extents[walk.loops - 1], stride = walk.strides[walk.loops - 1];
  for (int64_t index = 0; index < walk.count; index += length) {
    const int64_t row = start + walk.offset(index);
    for (int64_t i = 0; i < length; ++i) body(row + i * stride);
  }
}

template <typename T>
void normalize_group(const Normalization& plan, int64_t start, const T* x, float* y) {
  double sum = 0, squares = 0;
  for_each(plan.members, start, [&](int64_t at) { sum += x[at]; });
  const double mean = sum / static_cast<double>(plan.members.count);
  for_each(plan.members, start, [&](int64_t at) { squares += (x[at] - mean) * (x[at] - mean); });
  const double factor = plan.factor(squares);
  for_each(plan.members, start,
           [&](int64_t at) { y[at] = static_cast<float>((x[at] - mean) * factor + plan.shift); });
}

template <typename T>
void erase(const Erase& op, const Shape& shape, const T* x, T* y) {
  std::copy_n(x, element_count(shape), y);
  for (const Patch& patch : op.patches(shape)) {
    const T value = saturate<T>(patch.value);
    for_each(patch.walk, patch.start, [&](int64_t at) { y[at] = value; });
  }
}

template <typename T>
void rearrange(const SpkKernelContext& context, Frames frames, const Shape& order, const T* x,
               T* y) {
  const auto length = static_cast<int64_t>(order.size());
  spk::for_ranges(context, frames.sequences * length, frames.frame, [&](int64_t to, int64_t end) {
    for (; to < end; ++to) {
      const int64_t from = to / length * frames.length + order[to % length];
      std::copy_n(x + from * frames.frame, frames.frame, y + to * frames.frame);
    }
  });
}

}  // namespace

void run(const Normalize& op, const SpkKernelContext& context, const SpkCall& call) {
  with_tensors<Samples>(op, call, [&](const Shape& shape, const auto* x, void* y) {
    const Normalization plan = op.plan(shape);
    const int64_t cost = 8 * plan.members.count;
    spk::for_ranges(context, plan.groups.count, cost, [&](int64_t group, int64_t end) {
      for (; group < end; ++group) {
        normalize_group(plan, plan.groups.offset(group), x, static_cast<float*>(y));
      }
    });
  });
}

void run(const Erase& op, const SpkKernelContext&, const SpkCall& call) {
  with_tensors<Numbers>(op, call, [&](const Shape& shape, const auto* x, void* y) {
    erase(op, shape, x, like(x, y));
  });
}

void run(const SequenceRearrange& op, const SpkKernelContext& context, const SpkCall& call) {
  with_tensors<Numbers>(op, call, [&](const Shape& shape, const auto* x, void* y) {
    rearrange(context, op.frames(shape), op.order(), x, like(x, y));
  });
}

}  // namespace preprocess::cpu

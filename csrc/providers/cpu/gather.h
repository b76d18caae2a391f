// Copies of blocks that lie at listed offsets. They know an element's size, and not its type.
#pragma once

#include "common/tensor.h"
#include "providers/cpu/thread_pool.h"

namespace spokert::cpu {

// Runs of `length` elements in a tensor: one at each of the offsets, and all of them `repeats`
// times, each time `period` elements further on. The offsets have been checked.
struct Blocks {
  Shape offsets;
  int64_t length = 1, repeats = 1, period = 0;
};

// Packs the blocks of `from` into `to`. `size` is that of one element.
void gather(ThreadPool& pool, const Blocks& blocks, size_t size, const void* from, void* to);
// The reverse. Where an offset is listed twice, the later block stays.
void scatter(const Blocks& blocks, size_t size, const void* from, void* to);

// The blocks that Gather, GatherElements and GatherND take from a tensor of shape `data`. Each
// throws if the shapes do not fit together, or if the axis or an index is out of range.
Blocks slices_at(const Shape& data, int64_t axis, Shape indices);
Blocks elements_at(const Shape& data, int64_t axis, const Shape& index_shape, Shape indices);
Blocks tuples_at(const Shape& data, int64_t batch_axes, const Shape& index_shape,
                 const Shape& indices);

}  // namespace spokert::cpu

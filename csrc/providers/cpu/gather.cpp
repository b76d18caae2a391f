#include "providers/cpu/gather.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "common/error.h"
#include "ops/extents.h"
#include "ops/gather.h"
#include "ops/strided.h"

namespace spokert::cpu {
namespace {

// Calls `visit(packed, spread, bytes)` with the byte offsets of each block in [begin, end).
template <typename Bytes, typename Visit>
void visit_sized(const Blocks& blocks, int64_t size, int64_t begin, int64_t end, Bytes bytes,
                 Visit visit) {
  const int64_t count = blocks.offsets.size(), *offsets = blocks.offsets.data();
  for (int64_t repeat = begin / count; repeat * count < end; ++repeat) {
    const int64_t first = repeat * count, base = repeat * blocks.period;
    const int64_t last = std::min(first + count, end);
    for (int64_t i = std::max(first, begin); i < last; ++i) {
      visit(i * bytes, (base + offsets[i - first]) * size, bytes);
    }
  }
}

// The commonest lengths are constants, for which memcpy is one instruction and not a call.
template <typename Visit>
void visit_blocks(const Blocks& blocks, int64_t size, int64_t begin, int64_t end, Visit visit) {
  const int64_t bytes = blocks.length * size;
  const auto with = [&](auto length) { visit_sized(blocks, size, begin, end, length, visit); };
  if (bytes == 1) return with(std::integral_constant<int64_t, 1>());
  if (bytes == 4) return with(std::integral_constant<int64_t, 4>());
  if (bytes == 8) return with(std::integral_constant<int64_t, 8>());
  with(bytes);
}

int64_t block_count(const Blocks& blocks) {
  return blocks.length > 0 ? blocks.repeats * blocks.offsets.size() : 0;
}

}  // namespace

void gather(ThreadPool& pool, const Blocks& blocks, size_t size, const void* from, void* to) {
  const auto take = [from, to](int64_t packed, int64_t spread, size_t bytes) {
    std::memcpy(static_cast<std::byte*>(to) + packed, static_cast<const std::byte*>(from) + spread,
                bytes);
  };
  if (block_count(blocks) == 0) return;
  pool.for_ranges(block_count(blocks), blocks.length * size, [&](int64_t begin, int64_t end) {
    visit_blocks(blocks, size, begin, end, take);
  });
}

void scatter(const Blocks& blocks, size_t size, const void* from, void* to) {
  const auto put = [from, to](int64_t packed, int64_t spread, size_t bytes) {
    std::memcpy(static_cast<std::byte*>(to) + spread, static_cast<const std::byte*>(from) + packed,
                bytes);
  };
  if (block_count(blocks) > 0) visit_blocks(blocks, size, 0, block_count(blocks), put);
}

Blocks slices_at(const Shape& data, int64_t axis, Shape indices) {
  const ops::Gather along(data, {}, axis);
  for (int64_t& index : indices) {
    index = ops::position_of(index, along.axis, along.extent) * along.inner;
  }
  return {std::move(indices), along.inner, along.outer, along.extent * along.inner};
}

Blocks elements_at(const Shape& data, int64_t signed_axis, const Shape& index_shape,
                   Shape indices) {
  const size_t axis = axis_of(signed_axis, data), rank = data.size();
  bool fits = index_shape.size() == rank;
  for (size_t k = 0; fits && k < rank; ++k) fits = k == axis || index_shape[k] <= data[k];
  if (!fits) refuse("indices of shape ", index_shape, " do not fit data of shape ", data);
  Shape strides = ops::View::dense(data).strides, place(rank);
  const int64_t stride = std::exchange(strides[axis], 0), extent = data[axis];
  int64_t base = 0;
  for (int64_t& index : indices) {
    index = base + ops::position_of(index, axis, extent) * stride;
    for (size_t k = rank; k-- > 0;) {
      base += strides[k];
      if (++place[k] < index_shape[k]) break;
      base -= std::exchange(place[k], 0) * strides[k];
    }
  }
  return {std::move(indices)};
}

Blocks tuples_at(const Shape& data, int64_t batch_axes, const Shape& index_shape,
                 const Shape& indices) {
  const int64_t rank = data.size(), index_rank = index_shape.size();
  if (batch_axes < 0 || batch_axes >= index_rank || index_shape.back() > rank - batch_axes ||
      !std::equal(data.begin(), data.begin() + batch_axes, index_shape.begin())) {
    refuse("indices of shape ", index_shape, " do not fit data of shape ", data, " with ",
           batch_axes, " batch axes");
  }
  const Shape strides = ops::View::dense(data).strides;
  const int64_t end_axis = batch_axes + index_shape.back();
  const int64_t per_batch = ops::count_between(index_shape, batch_axes, index_rank - 1);
  const int64_t batch_stride = ops::count_between(data, batch_axes, rank);
  Shape offsets(ops::count_between(index_shape, 0, index_rank - 1));
  auto index = indices.begin();
  for (size_t i = 0; i < offsets.size(); ++i) {
    offsets[i] = i / per_batch * batch_stride;
    for (int64_t axis = batch_axes; axis < end_axis; ++axis) {
      offsets[i] += ops::position_of(*index++, axis, data[axis]) * strides[axis];
    }
  }
  return {std::move(offsets), ops::count_between(data, end_axis, rank)};
}

}  // namespace spokert::cpu

#include "providers/cpu/gather.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "ops/gather.h"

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

Blocks slices_at(const Shape& shape, int64_t axis, Shape indices) {
  const ops::Gather along(shape, {}, axis);
  for (int64_t& index : indices) {
    index = ops::position_of(index, along.axis, along.extent) * along.inner;
  }
  return {std::move(indices), along.inner, along.outer, along.extent * along.inner};
}

}  // namespace spokert::cpu

// The operators that choose elements by their values.
#include <algorithm>

#include "ops/extents.h"
#include "ops/gather.h"
#include "providers/cpu/device.h"
#include "providers/cpu/gather.h"
#include "providers/cpu/order.h"

namespace spokert::cpu {
namespace {

// The attribute `axis` of Compress and Unique, without which they see their input as flat.
class OptionalAxis {
 public:
  explicit OptionalAxis(const Node& node)
      : flattens_(!node.attribute("axis")), axis_(node.integer("axis", 0)) {}

  Shape input_shape(const Call& call) const {
    return flattens_ ? Shape{element_count(call.shape(0))} : call.shape(0);
  }
  ops::Gather along(const Call& call) const { return {input_shape(call), {}, axis_}; }

  // Makes the first output of these slices of the first input.
  void take(ThreadPool& pool, const Call& call, const Shape& indices) const {
    Shape shape = input_shape(call);
    const Blocks blocks = slices_at(shape, axis_, indices);
    shape[axis_of(axis_, shape)] = indices.size();
    gather(pool, blocks, dtype_size(call.dtype(0)), call.input(0), call.output(0, shape));
  }

 private:
  bool flattens_;
  int64_t axis_;
};

Shape nonzero_positions(const SpkTensor& tensor) {
  const std::vector<Key> keys = all_keys(tensor);
  const Key zero = key_of_zero(tensor.dtype);
  Shape positions;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i] != zero) positions.push_back(i);
  }
  return positions;
}

Kernel compress(Device& device, const Node& node) {
  return [&device, axis = OptionalAxis(node)](const Call& call) {
    if (call.tensor(1).rank != 1) refuse("the condition must have one axis, not ", call.shape(1));
    axis.take(device.pool, call, nonzero_positions(call.tensor(1)));
  };
}

Kernel non_zero(Device&, const Node&) {
  return [](const Call& call) {
    const Shape shape = call.shape(0);
    Shape positions = nonzero_positions(call.tensor(0));
    const int64_t rank = shape.size(), count = positions.size();
    auto* y = call.output<int64_t>(0, {rank, count});
    for (int64_t axis = rank; axis-- > 0;) {
      for (int64_t i = 0; i < count; ++i) {
        y[axis * count + i] = positions[i] % shape[axis];
        positions[i] /= shape[axis];
      }
    }
  };
}

// Writes the indices of the k largest or smallest elements of each line.
void rank_lines(const SpkTensor& x, const ops::Gather& lines, int64_t k, bool largest,
                int64_t begin, int64_t end, int64_t* indices) {
  std::vector<Key> keys(lines.extent);
  for (int64_t line = begin; line < end; ++line) {
    const int64_t outer = line / lines.inner, inner = line % lines.inner;
    read_keys(x, outer * lines.extent * lines.inner + inner, lines.inner, keys);
    int64_t at = outer * k * lines.inner + inner;
    for (const int64_t index : leading(keys, k, largest)) {
      indices[at] = index;
      at += lines.inner;
    }
  }
}

Kernel top_k(Device& device, const Node& node) {
  const int64_t fixed_k = node.has_input(1) ? 0 : node.integer("k");
  return [&device, fixed_k, axis = node.integer("axis", -1),
          largest = node.flag("largest", true)](const Call& call) {
    constexpr int64_t kCostOfRanking = 8;
    const int64_t k = call.has_input(1) ? call.integer(1) : fixed_k;
    const ops::Gather lines(call.shape(0), {}, axis);
    if (k < 0 || k > lines.extent) {
      refuse("k = ", k, " is out of range: it must be from 0 to ", lines.extent);
    }
    Shape shape = call.shape(0);
    shape[lines.axis] = k;
    void* values = call.output(0, shape);
    auto* indices = call.output<int64_t>(1, shape);
    const int64_t count = element_count(shape);
    if (count == 0) return;
    device.pool.for_ranges(count / k, lines.extent * kCostOfRanking,
                           [&](int64_t begin, int64_t end) {
                             rank_lines(call.tensor(0), lines, k, largest, begin, end, indices);
                           });
    const Blocks chosen = elements_at(call.shape(0), axis, shape, {indices, indices + count});
    gather(device.pool, chosen, dtype_size(call.dtype(0)), call.input(0), values);
  };
}

// Numbers the slices along an axis by their order, with the same number for equal ones.
Shape slice_ranks(const SpkTensor& x, const ops::Gather& slices) {
  const std::vector<Key> keys = all_keys(x);
  const auto precedes = [&](int64_t a, int64_t b) {
    for (size_t base = 0; base < keys.size(); base += slices.extent * slices.inner) {
      const Key *left = &keys[base + a * slices.inner], *right = &keys[base + b * slices.inner];
      const auto [first, second] = std::mismatch(left, left + slices.inner, right);
      if (first != left + slices.inner) return *first < *second;
    }
    return false;
  };
  Shape order = ops::iota(slices.extent), ranks(slices.extent);
  std::sort(order.begin(), order.end(), precedes);
  for (size_t i = 1; i < order.size(); ++i) {
    ranks[order[i]] = ranks[order[i - 1]] + precedes(order[i - 1], order[i]);
  }
  return ranks;
}

void renumber_by_appearance(Shape& groups) {
  Shape numbers(groups.size(), -1);
  int64_t next = 0;
  for (int64_t& group : groups) {
    if (numbers[group] < 0) numbers[group] = next++;
    group = numbers[group];
  }
}

Kernel unique(Device& device, const Node& node) {
  return [&device, node, axis = OptionalAxis(node),
          sorted = node.flag("sorted", true)](const Call& call) {
    Shape groups = slice_ranks(call.tensor(0), axis.along(call));
    if (!sorted) renumber_by_appearance(groups);
    Shape counts(groups.empty() ? 0 : *std::max_element(groups.begin(), groups.end()) + 1);
    Shape firsts(counts.size());
    for (size_t i = 0; i < groups.size(); ++i) {
      if (counts[groups[i]]++ == 0) firsts[groups[i]] = i;
    }
    axis.take(device.pool, call, firsts);
    size_t output = 0;
    for (const Shape* list : {&firsts, &groups, &counts}) {
      if (!node.has_output(++output)) continue;
      auto* y = call.output<int64_t>(output, {static_cast<int64_t>(list->size())});
      std::copy(list->begin(), list->end(), y);
    }
  };
}

}  // namespace

Operators select_operators() {
  return {
      {{"Compress", 9, 28, "T b -> T", kAnyType}, compress},
      {{"NonZero", 9, 13, "T -> l", kAnyType}, non_zero},
      {{"TopK", 1, 24, "T l? -> T l", kNumbers}, top_k},
      {{"Unique", 11, 28, "T -> T l? l? l?", kAnyType}, unique},
  };
}

}  // namespace spokert::cpu

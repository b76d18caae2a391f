// The operators that copy some regions of a tensor, and write something else in the others.
#include <algorithm>
#include <cstring>

#include "providers/cpu/copy.h"
#include "providers/cpu/device.h"

namespace spokert::cpu {
namespace {

Kernel trilu(Device& device, const Node& node) {
  return [&device, upper = node.flag("upper", true)](const Call& call) {
    const Shape shape = call.shape(0);
    if (shape.size() < 2) refuse("the input must hold matrices, not be of shape ", shape);
    const int64_t height = shape.end()[-2], width = shape.back(), size = dtype_size(call.dtype(0));
    const int64_t k = std::clamp(call.has_input(1) ? call.integer(1) : 0, -height, width);
    const char* x = call.input<char>(0);
    char* y = call.output<char>(0, shape);
    if (element_count(shape) == 0) return;
    const int64_t bytes = width * size;
    device.pool.for_ranges(element_count(shape) / width, bytes, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t cut = std::clamp<int64_t>(row % height + k + !upper, 0, width) * size;
        const int64_t kept = row * bytes + (upper ? cut : 0);
        std::memset(y + row * bytes, 0, bytes);
        std::memcpy(y + kept, x + kept, upper ? bytes - cut : cut);
      }
    });
  };
}

Kernel reverse_sequence(Device& device, const Node& node) {
  const int64_t batch = node.integer("batch_axis", 1), time = node.integer("time_axis", 0);
  if (std::min(batch, time) != 0 || std::max(batch, time) != 1) {
    refuse("'batch_axis' and 'time_axis' must be 0 and 1, not ", batch, " and ", time);
  }
  return [&device, batch, time](const Call& call) {
    const ops::View x = ops::View::dense(call.shape(0));
    const Shape lengths = call.integers(1);
    if (x.shape.size() < 2 || x.shape[batch] != static_cast<int64_t>(lengths.size())) {
      refuse(lengths.size(), " sequence lengths do not fit an input of shape ", x.shape);
    }
    void* y = call.output(0, x.shape);
    for (size_t b = 0; b < lengths.size(); ++b) {
      const int64_t length = lengths[b], steps = x.shape[time];
      if (length < 0 || length > steps) {
        refuse("sequence length ", length, " is out of range: it must be from 0 to ", steps);
      }
      const ops::View sequence = x.narrowed(batch, b, 1);
      const ops::View rest = sequence.narrowed(time, length, steps - length);
      const ops::StridedCopy reversal(sequence.narrowed(time, length - 1, length, -1),
                                      sequence.narrowed(time, 0, length));
      for (const ops::StridedCopy& copy : {reversal, {rest, rest}}) {
        copy_strided(device.pool, copy, dtype_size(call.dtype(0)), call.input(0), y);
      }
    }
  };
}

void check_update(const Shape& cache, const Shape& update, size_t axis) {
  if (axis == 0) refuse("'axis' must not be 0, which is the batch");
  bool fits = update.size() == cache.size();
  for (size_t i = 0; fits && i < cache.size(); ++i) {
    fits = i == axis ? update[i] <= cache[i] : update[i] == cache[i];
  }
  if (!fits) refuse("an update of shape ", update, " does not fit a cache of shape ", cache);
}

int64_t write_position(int64_t index, int64_t length, int64_t capacity, bool circular) {
  if (circular) return (index % capacity + capacity) % capacity;
  if (index < 0 || index > capacity - length) {
    refuse("write index ", index, " is out of range: it must be from 0 to ", capacity - length);
  }
  return index;
}

Kernel tensor_scatter(Device& device, const Node& node) {
  return [&device, signed_axis = node.integer("axis", -2),
          circular = node.choice("mode", {"linear", "circular"}) == 1](const Call& call) {
    const ops::View cache = ops::View::dense(call.shape(0)),
                    update = ops::View::dense(call.shape(1));
    const size_t axis = axis_of(signed_axis, cache.shape), size = dtype_size(call.dtype(0));
    check_update(cache.shape, update.shape, axis);
    const int64_t batch = cache.shape[0], capacity = cache.shape[axis], length = update.shape[axis];
    if (call.has_input(2) && call.shape(2) != Shape{batch}) {
      refuse("write indices of shape ", call.shape(2), " do not fit a batch of ", batch);
    }
    if (element_count(update.shape) == 0) return call.share(0, 0, cache.shape);
    void* y = call.output(0, cache.shape);
    copy_elements(device.pool, element_count(cache.shape), size, call.input(0), y);
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t index = call.has_input(2) ? call.input<int64_t>(2)[b] : 0;
      const int64_t start = write_position(index, length, capacity, circular);
      const int64_t head = std::min(length, capacity - start), tail = length - head;
      const ops::View from = update.narrowed(0, b, 1), to = cache.narrowed(0, b, 1);
      copy_strided(device.pool, {from.narrowed(axis, 0, head), to.narrowed(axis, start, head)},
                   size, call.input(1), y);
      copy_strided(device.pool, {from.narrowed(axis, head, tail), to.narrowed(axis, 0, tail)}, size,
                   call.input(1), y);
    }
  };
}

}  // namespace

Operators regions_operators() {
  return {
      {{"ReverseSequence", 10, 28, "T l -> T", kAnyType}, reverse_sequence},
      {{"TensorScatter", 24, 24, "T T l? -> T", kAnyType}, tensor_scatter},
      {{"Trilu", 14, 14, "T l? -> T", kAnyType}, trilu},
  };
}

}  // namespace spokert::cpu

// Pad copies what it keeps of its input, and then grows that outwards, one axis after another.
#include <algorithm>

#include "ops/extents.h"
#include "ops/list_argument.h"
#include "providers/cpu/convert.h"
#include "providers/cpu/copy.h"
#include "providers/cpu/device.h"

namespace spokert::cpu {
namespace {

enum class Mode { kConstant, kReflect, kEdge, kWrap };

struct Padding {
  Shape shape;     // the output's
  Shape before;    // how much each axis gains at its start
  ops::View kept;  // what negative pads leave of the input
};

Padding padding_of(const Shape& input, const Shape& pads, const Shape& axes) {
  if (pads.size() != 2 * axes.size()) {
    refuse("pads must have ", 2 * axes.size(), " values, two for each axis, not ", pads.size());
  }
  Padding padding{input, Shape(input.size()), ops::View::dense(input)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i], extent = input[axis], begin = pads[i],
                  end = pads[axes.size() + i];
    padding.shape[axis] = ops::extent_sum(extent, ops::extent_sum(begin, end));
    if (padding.shape[axis] < 0) {
      refuse("pads of ", begin, " and ", end, " remove more than the ", extent, " of axis ", axis);
    }
    const auto cropped = [=](int64_t pad) { return -std::clamp<int64_t>(pad, -extent, 0); };
    padding.before[axis] = std::max<int64_t>(begin, 0);
    padding.kept.narrow(axis, cropped(begin),
                        std::max<int64_t>(extent - cropped(begin) - cropped(end), 0));
  }
  return padding;
}

struct Canvas {
  ThreadPool& pool;
  Mode mode;
  size_t size;
  const void* constant;
  void* data;

  // Writes `amount` positions after the end of a view.
  void extend(const ops::View& view, size_t axis, int64_t amount) const {
    const int64_t extent = view.shape[axis], total = extent + amount;
    int64_t done = extent;
    const auto append = [&](int64_t start, int64_t count, int64_t step) {
      const ops::View from = view.narrowed(axis, start, count, step);
      copy_strided(pool, {from, view.narrowed(axis, done, count)}, size, data, data);
      done += count;
    };
    if (amount == 0) return;
    if (mode == Mode::kConstant) {
      return fill(pool, view.narrowed(axis, extent, amount), size, constant, data);
    }
    if (mode == Mode::kEdge || extent == 1) return append(extent - 1, amount, 0);
    if (mode == Mode::kReflect) append(extent - 2, std::min(amount, extent - 1), -1);
    const int64_t period = mode == Mode::kReflect ? 2 * (extent - 1) : extent;
    while (done < total) {
      const int64_t whole_periods = done / period * period;
      append(done - whole_periods, std::min(whole_periods, total - done), 1);
    }
  }

  void draw(const Padding& padding, const void* input) const {
    ops::View drawn = ops::View::dense(padding.shape);
    if (element_count(padding.kept.shape) == 0) {
      if (mode != Mode::kConstant)
        refuse("only a constant can pad an input of which nothing is kept");
      return fill(pool, drawn, size, constant, data);
    }
    for (size_t axis = 0; axis < drawn.shape.size(); ++axis) {
      drawn.narrow(axis, padding.before[axis], padding.kept.shape[axis]);
    }
    copy_strided(pool, {padding.kept, drawn}, size, input, data);
    for (size_t axis = drawn.shape.size(); axis-- > 0;) {
      const int64_t before = padding.before[axis];
      extend(drawn, axis, padding.shape[axis] - before - drawn.shape[axis]);
      extend(reversed(drawn, axis), axis, before);
      drawn.narrow(axis, -before, padding.shape[axis]);
    }
  }

  static ops::View reversed(ops::View view, size_t axis) {
    view.offset += (view.shape[axis] - 1) * view.strides[axis];
    view.strides[axis] *= -1;
    return view;
  }
};

Kernel pad(Device& device, const Node& node) {
  const auto mode = Mode(node.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  const float attribute = node.real("value", 0);
  uint64_t fallback = 0;
  convert(SPK_FLOAT32, &attribute, node.input(0).dtype, &fallback, 1);
  return [&device, mode, fallback, pads = ops::ListArgument(node, "pads", 1)](const Call& call) {
    const Shape input = call.shape(0);
    const Shape axes = call.has_input(3) ? ops::distinct_axes(call.integers(3), input.size())
                                         : ops::iota(input.size());
    const Padding padding = padding_of(input, pads.required(call), axes);
    if (padding.shape == input && padding.kept.shape == input) return call.share(0, 0, input);
    const bool has_constant = call.has_input(2) && element_count(call.shape(2)) > 0;
    if (has_constant) require_scalar(call, 2, "constant_value");
    const Canvas canvas{device.pool, mode, dtype_size(call.dtype(0)),
                        has_constant ? call.input(2) : &fallback, call.output(0, padding.shape)};
    if (element_count(padding.shape) > 0) canvas.draw(padding, call.input(0));
  };
}

}  // namespace

Operators pad_operators() { return {{{"Pad", 2, 25, "T l? T? i? -> T", kAnyType}, pad}}; }

}  // namespace spokert::cpu

// Resize and Upsample. The nearest neighbour is one gather; interpolation is a pass for each axis.
#include "ops/resize.h"

#include <algorithm>

#include "ops/extents.h"
#include "providers/cpu/convert.h"
#include "providers/cpu/copy.h"
#include "providers/cpu/device.h"
#include "providers/cpu/gather.h"
#include "providers/cpu/scalar.h"

namespace spokert::cpu {
namespace {

using ops::ResizedAxis;

// One axis of a tensor that is seen as [outer, axis.input, inner].
template <typename T>
class Pass {
 public:
  Pass(const ResizedAxis& axis, ops::AxisWeights taps, int64_t inner)
      : input_(axis.input),
        output_(axis.output),
        inner_(inner),
        width_(taps.width),
        offsets_(std::move(taps.positions)),
        weights_(taps.weights.begin(), taps.weights.end()) {
    for (int64_t& offset : offsets_) offset *= inner;
  }

  void run(ThreadPool& pool, int64_t outer, const T* x, T* y) const {
    pool.for_ranges(outer * output_, 2 * inner_ * width_, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin / output_; line * output_ < end; ++line) {
        const int64_t base = line * output_;
        const int64_t first = std::max(begin, base) - base, last = std::min(end - base, output_);
        const auto blend = inner_ == 1 ? &Pass::blend_elements : &Pass::blend_rows;
        (this->*blend)(x + line * input_ * inner_, y + base * inner_, first, last);
      }
    });
  }

 private:
  void blend_elements(const T* x, T* y, int64_t first, int64_t last) const {
    for (int64_t i = first; i < last; ++i) {
      const int64_t* at = &offsets_[i * width_];
      const T* w = &weights_[i * width_];
      T sum = w[0] * x[at[0]] + w[1] * x[at[1]];
      for (int64_t tap = 2; tap < width_; ++tap) sum += w[tap] * x[at[tap]];
      y[i] = sum;
    }
  }

  void blend_rows(const T* x, T* y, int64_t first, int64_t last) const {
    for (int64_t row = first; row < last; ++row) {
      T* __restrict out = y + row * inner_;
      for (int64_t tap = row * width_; tap < (row + 1) * width_; tap += 2) {
        const T *a = x + offsets_[tap], *b = x + offsets_[tap + 1];
        const T of_a = weights_[tap], of_b = weights_[tap + 1];
        if (tap == row * width_) {
          for (int64_t i = 0; i < inner_; ++i) out[i] = of_a * a[i] + of_b * b[i];
        } else {
          for (int64_t i = 0; i < inner_; ++i) out[i] += of_a * a[i] + of_b * b[i];
        }
      }
    }
  }

  int64_t input_, output_, inner_, width_;
  Shape offsets_;
  std::vector<T> weights_;
};

// Axes that shrink come first, from the outside in, and then those that grow, from the inside out.
// So the innermost axis, whose pass cannot be vectorised, meets the tensor at its smallest.
std::vector<ResizedAxis> in_cheapest_order(const std::vector<ResizedAxis>& axes) {
  std::vector<ResizedAxis> order;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    order.insert(axis->output < axis->input ? order.begin() : order.end(), *axis);
  }
  return order;
}

template <typename T>
void interpolate(ThreadPool& pool, const Call& call, const ops::ResizeOp& op,
                 const std::vector<ResizedAxis>& axes, T* y) {
  Shape shape = call.shape(0);
  const T* from = input_as<T>(call, 0);
  size_t remaining = axes.size();
  for (const ResizedAxis& axis : in_cheapest_order(axes)) {
    shape[axis.axis] = axis.output;
    T* to = --remaining == 0 ? y : call.scratch<T>(shape);
    const Pass<T> pass(axis, op.weights(axis),
                       ops::count_between(shape, axis.axis + 1, shape.size()));
    pass.run(pool, ops::count_between(shape, 0, axis.axis), from, to);
    from = to;
  }
  if (dtype_set(call.dtype(0)) & kFloats) return;
  std::transform(y, y + element_count(shape), y, kRound);
}

Blocks nearest_blocks(const Shape& shape, const ops::ResizeOp& op,
                      const std::vector<ResizedAxis>& axes) {
  const size_t first = axes.front().axis, last = axes.back().axis;
  const Shape strides = ops::View::dense(shape).strides;
  Shape offsets{0};
  auto changed = axes.begin();
  for (size_t axis = first; axis <= last; ++axis) {
    const Shape picks = changed->axis == axis ? op.nearest(*changed++) : ops::iota(shape[axis]);
    Shape finer(offsets.size() * picks.size());
    auto next = finer.begin();
    for (const int64_t offset : offsets) {
      for (const int64_t pick : picks) *next++ = offset + pick * strides[axis];
    }
    offsets = std::move(finer);
  }
  return {std::move(offsets), strides[last], ops::count_between(shape, 0, first),
          shape[first] * strides[first]};
}

void extrapolate(ThreadPool& pool, const ops::ResizeOp& op, const ResizedAxis& axis, float value,
                 const Shape& shape, SpkDtype dtype, void* y) {
  uint64_t element = 0;
  convert(SPK_FLOAT32, &value, dtype, &element, 1);
  for (int64_t i = 0; i < axis.output; ++i) {
    if (op.source(axis, i)) continue;
    fill(pool, ops::View::dense(shape).narrowed(axis.axis, i, 1), dtype_size(dtype), &element, y);
  }
}

std::vector<double> reals(const Call& call, size_t index) {
  if (!call.has_input(index)) return {};
  const double* first = input_as<double>(call, index);
  return {first, first + element_count(call.shape(index))};
}

Kernel resize(Device& device, const Node& node) {
  return [&pool = device.pool, op = ops::ResizeOp(node), has_roi = node.version() >= 11,
          outside = node.real("extrapolation_value", 0)](const Call& call) {
    ops::ResizeOp::Arguments arguments{{}, reals(call, has_roi ? 2 : 1), {}};
    if (has_roi) arguments.roi = reals(call, 1);
    if (call.has_input(3)) arguments.sizes = call.integers(3);
    Shape shape = call.shape(0);
    const std::vector<ResizedAxis> axes = op.resolve(shape, arguments);
    if (axes.empty()) return call.share(0, 0, shape);
    for (const ResizedAxis& axis : axes) shape[axis.axis] = axis.output;
    const SpkDtype dtype = call.dtype(0),
                   working = op.interpolates() ? ops::interpolating_type(dtype) : dtype;
    write_output(call, shape, dtype, working, [&](void* y) {
      if (!op.interpolates()) {
        gather(pool, nearest_blocks(call.shape(0), op, axes), dtype_size(dtype), call.input(0), y);
      } else if (working == SPK_FLOAT32) {
        interpolate(pool, call, op, axes, static_cast<float*>(y));
      } else {
        interpolate(pool, call, op, axes, static_cast<double*>(y));
      }
      for (const ResizedAxis& axis : axes) extrapolate(pool, op, axis, outside, shape, working, y);
    });
  };
}

}  // namespace

Operators resize_operators() {
  return {
      {{"Resize", 10, 10, "T f -> T", kAnyType}, resize},
      {{"Resize", 11, 19, "T r? f? l? -> T", kAnyType}, resize},
      {{"Upsample", 9, 10, "T f -> T", kAnyType}, resize},
  };
}

}  // namespace spokert::cpu

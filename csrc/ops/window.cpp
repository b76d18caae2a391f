#include "ops/window.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "common/error.h"

namespace spokert::ops {
namespace {

constexpr int64_t kLargest = int64_t{1} << 30;

void check_range(const char* name, const Shape& values, int64_t least) {
  for (const int64_t value : values) {
    if (value < least || value > kLargest) {
      refuse(name, " is ", values, ", but each must be between ", least, " and ", kLargest);
    }
  }
}

Shape read_list(const Node& node, const char* name, int64_t least) {
  Shape values = node.integers(name).value_or(Shape{});
  check_range(name, values, least);
  return values;
}

void check_length(const char* name, const Shape& values, size_t length) {
  if (!values.empty() && values.size() != length) {
    refuse(name, " is ", values, ", but the input needs ", length, " values");
  }
}

int64_t item(const Shape& values, size_t index, int64_t fallback) {
  return values.empty() ? fallback : values[index];
}

int64_t span(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

// How many taps of a window that starts at `start` lie before `limit`.
int64_t taps_before(const WindowAxis& axis, int64_t start, int64_t limit) {
  return std::min(axis.kernel, divide_up(std::max<int64_t>(limit - start, 0), axis.dilation));
}

}  // namespace

std::pair<int64_t, int64_t> WindowAxis::taps_inside(int64_t position) const {
  return {taps_before(*this, start(position), 0), taps_before(*this, start(position), input)};
}

int64_t WindowAxis::padded_tap_count(int64_t position) const {
  return taps_before(*this, start(position), input + pad_end);
}

Shape Window::extents(int64_t WindowAxis::* which) const {
  Shape shape;
  for (const WindowAxis& axis : axes) shape.push_back(axis.*which);
  return shape;
}

void Window::find_taps(int64_t position, std::vector<Tap>& taps) const {
  taps.assign(1, {0, 0});
  int64_t tap_stride = 1, input_stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t here = position % axis->output;
    const auto [first, last] = axis->taps_inside(here);
    const size_t inner = taps.size();
    taps.resize(inner * (last - first));
    // Backwards, since the inner axes' taps are overwritten last.
    for (int64_t k = last - 1; k >= first; --k) {
      const int64_t input = (axis->start(here) + k * axis->dilation) * input_stride;
      for (size_t i = 0; i < inner; ++i) {
        taps[(k - first) * inner + i] = {taps[i].tap + k * tap_stride, taps[i].input + input};
      }
    }
    position /= axis->output;
    tap_stride *= axis->kernel;
    input_stride *= axis->input;
  }
}

WindowOp::WindowOp(const Node& node)
    : kernel_(read_list(node, "kernel_shape", 1)),
      strides_(read_list(node, "strides", 1)),
      dilations_(read_list(node, "dilations", 1)),
      pads_(read_list(node, "pads", 0)),
      output_padding_(read_list(node, "output_padding", 0)),
      output_shape_(read_list(node, "output_shape", 0)),
      padding_(Padding(node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}))),
      rounds_up_(node.flag("ceil_mode")) {
  if (padding_ != Padding::kGiven) pads_.clear();
}

bool WindowOp::is_dense() const {
  const auto all_one = [](const Shape& values) {
    return std::all_of(values.begin(), values.end(), [](int64_t value) { return value == 1; });
  };
  return all_one(strides_) && all_one(dilations_);
}

bool WindowOp::pads_to_same() const {
  return padding_ == Padding::kSameUpper || padding_ == Padding::kSameLower;
}

void WindowOp::share_padding(WindowAxis& axis, int64_t total) const {
  axis.pad_begin = padding_ == Padding::kSameUpper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

Window WindowOp::start(const Shape& input, const Shape& kernel) const {
  const size_t rank = input.size();
  if (rank == 0 || kernel.size() != rank) {
    refuse("a kernel of shape ", kernel, " does not suit the spatial extents ", input);
  }
  if (!kernel_.empty() && kernel_ != kernel) {
    refuse("kernel_shape is ", kernel_, ", but the weights' is ", kernel);
  }
  check_range("the input's spatial shape", input, 0);
  check_range("the kernel's shape", kernel, 1);
  element_count(kernel);
  check_length("strides", strides_, rank);
  check_length("dilations", dilations_, rank);
  check_length("pads", pads_, 2 * rank);
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    window.axes.push_back({input[i], 0, kernel[i], item(strides_, i, 1), item(dilations_, i, 1),
                           item(pads_, i, 0), item(pads_, rank + i, 0)});
  }
  return window;
}

Window WindowOp::over(const Shape& input) const { return over(input, kernel_); }

Window WindowOp::over(const Shape& input, const Shape& kernel) const {
  Window window = start(input, kernel);
  for (WindowAxis& axis : window.axes) {
    if (pads_to_same()) {
      axis.output = divide_up(axis.input, axis.stride);
      share_padding(axis, std::max<int64_t>(axis.reach() - axis.input, 0));
      continue;
    }
    const bool rounds_up = rounds_up_ && padding_ == Padding::kGiven;
    const int64_t room =
        axis.input + axis.pad_begin + axis.pad_end - span(axis) + (rounds_up ? axis.stride - 1 : 0);
    if (room < 0) refuse("a kernel of shape ", kernel, " does not fit in the padded input ", input);
    axis.output = room / axis.stride + 1;
    if (rounds_up && axis.start(axis.output - 1) >= axis.input) --axis.output;
  }
  return window;
}

Window WindowOp::transposed(const Shape& input, const Shape& kernel) const {
  Window window = start(input, kernel);
  const size_t rank = input.size();
  check_length("output_padding", output_padding_, rank);
  // Some exporters put the batch and the channels before the spatial extents.
  const Shape wanted(output_shape_.begin() + (output_shape_.size() == rank + 2 ? 2 : 0),
                     output_shape_.end());
  check_length("output_shape", wanted, rank);
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axes[i];
    axis.output = input[i];
    const int64_t whole = axis.reach() + item(output_padding_, i, 0);
    if (wanted.empty() && !pads_to_same()) {
      axis.input = whole - axis.pad_begin - axis.pad_end;
    } else {
      axis.input = item(wanted, i, axis.output * axis.stride);
      share_padding(axis, std::max<int64_t>(whole - axis.input, 0));
    }
  }
  check_range("the output's spatial shape", window.extents(&WindowAxis::input), 0);
  return window;
}

Shape spatial_extents(const Shape& channels_last) {
  if (channels_last.size() < 3) refuse("an input of shape ", channels_last, " has no spatial axis");
  return {channels_last.begin() + 1, channels_last.end() - 1};
}

Shape channels_last(int64_t batch, const Shape& spatial, int64_t channels) {
  Shape shape{batch};
  shape.insert(shape.end(), spatial.begin(), spatial.end());
  shape.push_back(channels);
  return shape;
}

}  // namespace spokert::ops

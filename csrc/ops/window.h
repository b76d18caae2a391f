// The geometry of a window that slides over spatial axes, as in convolution and pooling.
#pragma once

#include <utility>
#include <vector>

#include "common/tensor.h"
#include "sdk/node.h"

namespace spokert::ops {

// No sum or product of two of these overflows.
struct WindowAxis {
  int64_t input, output, kernel, stride, dilation, pad_begin, pad_end;

  // Where in the input the window of an output position starts. It may be in the padding.
  int64_t start(int64_t position) const { return position * stride - pad_begin; }
  // The taps [first, last) of that window that lie in the input, or in the input and its padding.
  std::pair<int64_t, int64_t> taps_inside(int64_t position) const;
  int64_t padded_tap_count(int64_t position) const;
  // The input that all the windows cover together, from the start of the padding.
  int64_t reach() const { return (output - 1) * stride + (kernel - 1) * dilation + 1; }
};

struct Window {
  std::vector<WindowAxis> axes;  // outermost first; never empty

  // One extent of each axis, as in `extents(&WindowAxis::output)`, and their product.
  Shape extents(int64_t WindowAxis::* which) const;
  int64_t size(int64_t WindowAxis::* which) const { return element_count(extents(which)); }

  // Both are flat, row-major indices: into the kernel, and into the input's spatial axes.
  struct Tap {
    int64_t tap, input;
  };
  // Lists the taps that lie in the input, for a flat output position.
  void find_taps(int64_t position, std::vector<Tap>& taps) const;
};

// Reads kernel_shape, strides, dilations, pads, auto_pad and ceil_mode.
class WindowOp {
 public:
  explicit WindowOp(const Node& node);

  // Each throws if the attributes do not suit the spatial extents. A pool's kernel is its
  // attribute.
  Window over(const Shape& input) const;
  Window over(const Shape& input, const Shape& kernel) const;
  // For ConvTranspose, with output_padding and output_shape: the window of the convolution that it
  // reverses, so `input` becomes the window's output.
  Window transposed(const Shape& input, const Shape& kernel) const;

  bool is_dense() const;  // every stride and dilation is 1

 private:
  enum class Padding { kGiven, kSameUpper, kSameLower, kNone };

  Window start(const Shape& input, const Shape& kernel) const;
  bool pads_to_same() const;
  void share_padding(WindowAxis& axis, int64_t total) const;

  Shape kernel_, strides_, dilations_, pads_, output_padding_, output_shape_;
  Padding padding_;
  bool rounds_up_;
};

// The spatial extents of a channels-last shape, and the reverse. The first throws if it has none.
Shape spatial_extents(const Shape& channels_last);
Shape channels_last(int64_t batch, const Shape& spatial, int64_t channels);

}  // namespace spokert::ops

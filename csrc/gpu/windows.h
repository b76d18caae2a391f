// One element's work, for the kernels that slide a window over channels-last images.
#pragma once

#include "elements.h"

namespace spokert::gpu {

SPK_DEVICE void unfold_unit(Index i, const Window& window, Index first, int unit, const void* x,
                            void* y) {
  Index rest = i, taps[kSpatialAxes];
  const Index channel = take(rest, window.group_channels);
  for (int axis = 0; axis < kSpatialAxes; ++axis) taps[axis] = take(rest, window.axes[axis].kernel);
  Index from = take(rest, window.groups) * window.group_channels + channel;
  Index stride = window.groups * window.group_channels;
  rest += first;
  for (int axis = 0; axis < kSpatialAxes; ++axis) {
    const Window::Axis& on = window.axes[axis];
    const Index at = take(rest, on.output) * on.stride - on.pad_begin + taps[axis] * on.dilation;
    if (at < 0 || at >= on.input) return move(unit, nullptr, 0, y, i);
    from += at * stride;
    stride *= on.input;
  }
  move(unit, x, from + rest * stride, y, i);
}

// One axis of one window: where it starts, and which taps [first, last) lie in the input.
struct Span {
  Index start, first, last, with_padding;
};

SPK_DEVICE Index taps_within(const Window::Axis& axis, Index distance) {
  return distance <= 0 ? 0 : minimum(axis.kernel, quotient(distance - 1, axis.dilation) + 1);
}

SPK_DEVICE Span span_at(const Window::Axis& axis, Index position) {
  const Index start = position * axis.stride - axis.pad_begin;
  return {start, taps_within(axis, -start), taps_within(axis, axis.input - start),
          taps_within(axis, axis.input + axis.pad_end - start)};
}

SPK_DEVICE void pool_element(Index i, const Window& window, Pooling pooling, Input x, Input weights,
                             Output y) {
  const Window::Axis &across = window.axes[0], &down = window.axes[1], &deep = window.axes[2];
  const Index channels = window.groups * window.group_channels;
  Index image = i;
  const Index channel = take(image, channels), group = quotient(channel, window.group_channels);
  const Span columns = span_at(across, take(image, across.output));
  const Span rows = span_at(down, take(image, down.output));
  const Span planes = span_at(deep, take(image, deep.output));

  float result = pooling == Pooling::kMaximum ? -infinity() : 0;
  Index count = 0;
  for (Index p = planes.first; p < planes.last; ++p) {
    const Index plane = image * deep.input + planes.start + p * deep.dilation;
    for (Index r = rows.first; r < rows.last; ++r) {
      const Index row = plane * down.input + rows.start + r * down.dilation;
      for (Index c = columns.first; c < columns.last; ++c, ++count) {
        const Index pixel = row * across.input + columns.start + c * across.dilation;
        float value = load_real(x, pixel * window.groups + group);
        if (pooling == Pooling::kWeightedSum) {
          value *=
              load_real(weights, ((p * down.kernel + r) * across.kernel + c) * channels + channel);
        }
        result = pooling == Pooling::kMaximum ? maximum(result, value) : result + value;
      }
    }
  }
  if (pooling == Pooling::kAverageWithPadding) {
    count = planes.with_padding * rows.with_padding * columns.with_padding;
  }
  const bool averages = pooling == Pooling::kAverage || pooling == Pooling::kAverageWithPadding;
  store_real(y, i, averages ? result / static_cast<float>(count) : result);
}

}  // namespace spokert::gpu

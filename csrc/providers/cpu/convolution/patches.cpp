#include "providers/cpu/convolution/patches.h"

#include <algorithm>

namespace spokert::cpu {
namespace {

using ops::WindowAxis;

Shape strides_of(const Shape& extents, int64_t channels) {
  Shape strides(extents.size() + 1, channels);
  for (size_t i = extents.size(); i > 0; --i) strides[i - 1] = strides[i] * extents[i - 1];
  return strides;
}

// Fills one line along the last axis, the `index`th, of the padded images.
template <typename T>
void pad_line(const ops::Window& window, const Shape& extents, int64_t channels, const T* x,
              T padding, int64_t index, T* line) {
  const std::vector<WindowAxis>& axes = window.axes;
  const WindowAxis& across = axes.back();
  int64_t from = 0, stride = across.input * channels;
  bool inside = true;
  for (size_t i = axes.size() - 1; i-- > 0;) {
    const int64_t position = index % extents[i] - axes[i].pad_begin;
    inside &= position >= 0 && position < axes[i].input;
    if (inside) from += position * stride;
    stride *= axes[i].input;
    index /= extents[i];
  }
  const int64_t width = extents.back(), before = std::min(across.pad_begin, width);
  const int64_t kept = inside ? std::min(across.input, width - before) : 0;
  std::fill_n(line, before * channels, padding);
  if (kept) std::copy_n(x + index * stride + from, kept * channels, line + before * channels);
  std::fill(line + (before + kept) * channels, line + width * channels, padding);
}

}  // namespace

// A padded copy costs far less than the product, and frees it from all tests for edges.
template <typename T>
Patches<T>::Patches(Device& device, const Call& call, const ops::Window& window, int64_t batch,
                    int64_t channels, const T* x, T padding)
    : window_(window), data_(x) {
  const auto is_whole = [](const WindowAxis& a) {
    return a.pad_begin == 0 && a.reach() <= a.input;
  };
  if (std::all_of(window.axes.begin(), window.axes.end(), is_whole)) {
    strides_ = strides_of(window.extents(&WindowAxis::input), channels);
    return;
  }
  Shape extents;
  for (const WindowAxis& axis : window.axes) extents.push_back(axis.reach());
  const Shape shape = ops::channels_last(batch, extents, channels);
  T* padded = call.scratch<T>(shape);
  const int64_t line = extents.back() * channels, lines = padded ? element_count(shape) / line : 0;
  device.pool.for_ranges(lines, line, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      pad_line(window, extents, channels, x, padding, i, padded + i * line);
    }
  });
  data_ = padded;
  strides_ = strides_of(extents, channels);
}

template <typename T>
std::vector<simd::Span> Patches<T>::spans(const ops::Filter& filter) const {
  const std::vector<WindowAxis>& axes = window_.axes;
  std::vector<simd::Span> spans;
  for (int64_t tap = 0; filter.group_inputs > 0 && tap < filter.taps; ++tap) {
    int64_t offset = 0, rest = tap;
    for (size_t i = axes.size(); i-- > 0; rest /= axes[i].kernel) {
      offset += rest % axes[i].kernel * axes[i].dilation * strides_[i + 1];
    }
    if (spans.empty() || spans.back().offset + spans.back().length != offset) {
      spans.push_back({offset, 0});
    }
    spans.back().length += filter.group_inputs;
  }
  return spans;
}

template <typename T>
void Patches<T>::find(int64_t channel, int64_t first, int64_t count, const T** starts) const {
  const std::vector<WindowAxis>& axes = window_.axes;
  const WindowAxis& across = axes.back();
  const auto is_pointwise = [](const WindowAxis& a) {
    return a.kernel == 1 && a.stride == 1 && a.input == a.output && a.pad_begin == 0;
  };
  if (std::all_of(axes.begin(), axes.end(), is_pointwise)) {
    for (int64_t i = 0, step = strides_.back(); i < count; ++i)
      starts[i] = data_ + channel + (first + i) * step;
    return;
  }
  for (int64_t done = 0; done < count;) {
    int64_t offset = channel, rest = first + done;
    const int64_t length = std::min(across.output - rest % across.output, count - done);
    for (size_t i = axes.size(); i-- > 0; rest /= axes[i].output) {
      offset += rest % axes[i].output * axes[i].stride * strides_[i + 1];
    }
    const T* start = data_ + offset + rest * strides_[0];
    for (int64_t i = 0; i < length; ++i) {
      starts[done++] = start + i * across.stride * strides_.back();
    }
  }
}

template class Patches<float>;
template class Patches<uint8_t>;

}  // namespace spokert::cpu

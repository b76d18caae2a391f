#include <algorithm>

#include "providers/cpu/convolution/layer.h"
#include "providers/cpu/gemm.h"

namespace spokert::cpu {
namespace {

using ops::WindowAxis;

// An input that holds every window whole.
struct Source {
  const float* data;
  Shape strides;  // of the batch, and then of each spatial axis
};

Shape strides_of(const Shape& extents, int64_t channels) {
  Shape strides(extents.size() + 1, channels);
  for (size_t i = extents.size(); i > 0; --i) strides[i - 1] = strides[i] * extents[i - 1];
  return strides;
}

// Fills one line along the last axis, the `index`th, of the padded images.
void pad_line(const Images& images, const Shape& extents, int64_t channels, int64_t index,
              float* line) {
  const std::vector<WindowAxis>& axes = images.window.axes;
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
  std::fill_n(line, before * channels, 0.0f);
  if (kept)
    std::copy_n(images.x + index * stride + from, kept * channels, line + before * channels);
  std::fill(line + (before + kept) * channels, line + width * channels, 0.0f);
}

// A padded copy costs far less than the product, and frees it from all tests for edges.
Source padded(Device& device, const Images& images, int64_t channels) {
  const std::vector<WindowAxis>& axes = images.window.axes;
  const auto is_whole = [](const WindowAxis& a) {
    return a.pad_begin == 0 && a.reach() <= a.input;
  };
  if (std::all_of(axes.begin(), axes.end(), is_whole)) {
    return {images.x, strides_of(images.window.extents(&WindowAxis::input), channels)};
  }
  Shape extents;
  for (const WindowAxis& axis : axes) extents.push_back(axis.reach());
  const Shape shape = ops::channels_last(images.batch, extents, channels);
  float* data = images.call.scratch<float>(shape);
  const int64_t line = extents.back() * channels, lines = data ? element_count(shape) / line : 0;
  device.pool.for_ranges(lines, line, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) pad_line(images, extents, channels, i, data + i * line);
  });
  return {data, strides_of(extents, channels)};
}

// One group's inputs at each tap. Those that touch in memory are one span.
std::vector<simd::Span> window_spans(const ops::Window& window, const Source& source,
                                     const Filter& filter) {
  std::vector<simd::Span> spans;
  for (int64_t tap = 0; filter.group_inputs > 0 && tap < filter.taps; ++tap) {
    int64_t offset = 0, rest = tap;
    for (size_t i = window.axes.size(); i-- > 0; rest /= window.axes[i].kernel) {
      offset += rest % window.axes[i].kernel * window.axes[i].dilation * source.strides[i + 1];
    }
    if (spans.empty() || spans.back().offset + spans.back().length != offset) {
      spans.push_back({offset, 0});
    }
    spans.back().length += filter.group_inputs;
  }
  return spans;
}

// Where the windows of `count` output pixels start, from the flat index `first` on.
void find_windows(const ops::Window& window, const Source& source, int64_t channel, int64_t first,
                  int64_t count, const float** starts) {
  const WindowAxis& across = window.axes.back();
  for (int64_t done = 0; done < count;) {
    int64_t offset = channel, rest = first + done;
    const int64_t length = std::min(across.output - rest % across.output, count - done);
    for (size_t i = window.axes.size(); i-- > 0; rest /= window.axes[i].output) {
      offset += rest % window.axes[i].output * window.axes[i].stride * source.strides[i + 1];
    }
    const float* start = source.data + offset + rest * source.strides[0];
    for (int64_t i = 0; i < length; ++i) {
      starts[done++] = start + i * across.stride * source.strides.back();
    }
  }
}

}  // namespace

Layer direct_layer(Device& device, const Filter& filter, const Allocate& allocate) {
  const Panels panels = pack(device,
                             {filter.data, filter.groups, filter.group_inputs * filter.taps,
                              filter.group_outputs(), true, filter.taps},
                             allocate);
  return [&device, filter, panels](const Images& images) {
    const ops::Window& window = images.window;
    const Source source = padded(device, images, filter.inputs());
    const auto find_rows = [&](int64_t group, int64_t first, int64_t count, const float** starts) {
      find_windows(window, source, group * filter.group_inputs, first, count, starts);
    };
    multiply(device, {filter.groups, images.batch * window.size(&WindowAxis::output), find_rows,
                      window_spans(window, source, filter), panels, images.y, filter.outputs,
                      filter.group_outputs(), images.epilogue});
  };
}

}  // namespace spokert::cpu

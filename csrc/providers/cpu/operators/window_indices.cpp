// The channels-first operators that address the taps of a sliding window one by one.
#include <algorithm>

#include "ops/extents.h"
#include "ops/window.h"
#include "providers/cpu/convert.h"
#include "providers/cpu/copy.h"
#include "providers/cpu/device.h"
#include "providers/cpu/order.h"
#include "providers/cpu/scatter_reduce.h"

namespace spokert::cpu {
namespace {

using ops::WindowAxis;

Shape image_extents(const Shape& shape) {
  if (shape.size() < 3) refuse("an input of shape ", shape, " has no spatial axis");
  return ops::extents_between(shape, 2, shape.size());
}

Shape channels_first(int64_t batch, int64_t channels, Shape image) {
  image.insert(image.begin(), {batch, channels});
  return image;
}

// Finds the offset of each window's first maximum, in planes [begin, end).
void find_maxima(const SpkTensor& x, const ops::Window& window, int64_t begin, int64_t end,
                 int64_t* offsets) {
  const int64_t area = window.size(&WindowAxis::input),
                positions = window.size(&WindowAxis::output);
  std::vector<Key> keys((end - begin) * area);
  read_keys(x, begin * area, 1, keys);
  std::vector<ops::Window::Tap> taps;
  for (int64_t position = 0; position < positions; ++position) {
    window.find_taps(position, taps);
    if (taps.empty()) refuse("a window lies wholly in the padding, so its maximum has no index");
    for (int64_t plane = begin; plane < end; ++plane) {
      const Key* image = &keys[(plane - begin) * area];
      const auto by_value = [=](auto a, auto b) { return image[a.input] < image[b.input]; };
      offsets[plane * positions + position] =
          plane * area + std::max_element(taps.begin(), taps.end(), by_value)->input;
    }
  }
}

// The same element's offset if each plane were stored with its first axis innermost.
int64_t column_major(int64_t offset, const Shape& image) {
  int64_t within = 0, area = 1;
  for (auto extent = image.rbegin(); extent != image.rend(); ++extent) {
    within = within * *extent + offset % *extent;
    offset /= *extent;
    area *= *extent;
  }
  return offset * area + within;
}

Kernel max_pool_with_indices(Device& device, const Node& node) {
  return [&device, op = ops::WindowOp(node),
          by_columns = node.flag("storage_order")](const Call& call) {
    constexpr int64_t kPlanesAtOnce = 8;  // They share the search for each window's taps.
    const Shape x = call.shape(0), image = image_extents(x);
    const ops::Window window = op.over(image);
    const Shape shape = channels_first(x[0], x[1], window.extents(&WindowAxis::output));
    void* y = call.output(0, shape);
    auto* indices = call.output<int64_t>(1, shape);
    const int64_t count = element_count(shape);
    if (count == 0) return;
    device.pool.for_ranges(x[0] * x[1], element_count(image), [&](int64_t begin, int64_t end) {
      for (; begin < end; begin += kPlanesAtOnce) {
        find_maxima(call.tensor(0), window, begin, std::min(begin + kPlanesAtOnce, end), indices);
      }
    });
    gather(device.pool, {Shape(indices, indices + count)}, dtype_size(call.dtype(0)), call.input(0),
           y);
    for (int64_t i = 0; by_columns && i < count; ++i) indices[i] = column_major(indices[i], image);
  };
}

Kernel max_unpool(Device& device, const Node& node) {
  return [&device, op = ops::WindowOp(node),
          kernel = node.integers("kernel_shape").value_or(Shape())](const Call& call) {
    const Shape x = call.shape(0);
    if (call.shape(1) != x) refuse("the indices must have the shape ", x, ", not ", call.shape(1));
    const ops::Window window = op.transposed(image_extents(x), kernel);
    const Shape shape = call.has_input(2)
                            ? call.integers(2)
                            : channels_first(x[0], x[1], window.extents(&WindowAxis::input));
    if (shape.size() != x.size()) refuse("output_shape ", shape, " does not fit an input of ", x);
    const Blocks places = slices_at({element_count(shape)}, 0, call.integers(1));
    void* y = call.output(0, shape);
    fill(device.pool, ops::View::dense(shape), dtype_size(call.dtype(0)), nullptr, y);
    scatter(places, dtype_size(call.dtype(0)), call.input(0), y);
  };
}

// Where in a plane of the image each element of a [taps, positions] matrix belongs.
Shape image_offsets(const ops::Window& window) {
  const int64_t positions = window.size(&WindowAxis::output);
  Shape offsets(window.size(&WindowAxis::kernel) * positions, kNowhere);
  std::vector<ops::Window::Tap> taps;
  for (int64_t position = 0; position < positions; ++position) {
    window.find_taps(position, taps);
    for (const auto [tap, input] : taps) offsets[tap * positions + position] = input;
  }
  return offsets;
}

Kernel col2im(Device& device, const Node& node) {
  return [&device, op = ops::WindowOp(node)](const Call& call) {
    const Shape x = call.shape(0), image = call.integers(1);
    const ops::Window window = op.over(image, call.integers(2));
    const int64_t taps = window.size(&WindowAxis::kernel),
                  blocks = window.size(&WindowAxis::output);
    if (x.size() != 3 || x[1] % taps != 0 || x[2] != blocks) {
      refuse("the input must be [N, C * ", taps, ", ", blocks, "], not ", x);
    }
    const Shape shape = channels_first(x[0], x[1] / taps, image);
    const SpkDtype working = combining_type(call.dtype(0));
    write_output(call, shape, call.dtype(0), working, [&](void* y) {
      fill(device.pool, ops::View::dense(shape), dtype_size(working), nullptr, y);
      const Blocks places{image_offsets(window), 1, shape[0] * shape[1], element_count(image)};
      scatter_reduce(places, Combination::kAdd, working, input_as(call, 0, working), y,
                     element_count(shape));
    });
  };
}

}  // namespace

Operators window_indices_operators() {
  return {
      {{"Col2Im", 18, 18, "T l l -> T", kAnyType}, col2im},
      {{"MaxPool", 8, 22, "T -> T l", kNumbers}, max_pool_with_indices},
      {{"MaxUnpool", 9, 22, "T l l? -> T", kNumbers}, max_unpool},
  };
}

}  // namespace spokert::cpu

// Conv, MaxPool and AveragePool, channels-last.
#include <algorithm>
#include <memory>

#include "ops/layers.h"
#include "ops/window.h"
#include "providers/gpu/operators.h"
#include "providers/gpu/primitives.h"

namespace spokert::gpu {
namespace {

using ops::WindowAxis;

Window by_value(const ops::Window& window, int64_t groups, int64_t group_channels) {
  if (window.axes.size() > kSpatialAxes) {
    refuse("the GPU slides a window over at most ", kSpatialAxes, " axes, not ",
           window.axes.size());
  }
  Window result{{}, groups, group_channels};
  std::fill_n(result.axes, kSpatialAxes, Window::Axis{1, 1, 1, 1, 1, 0, 0});
  std::transform(window.axes.rbegin(), window.axes.rend(), result.axes, [](const WindowAxis& a) {
    return Window::Axis{a.input, a.output, a.kernel, a.stride, a.dilation, a.pad_begin, a.pad_end};
  });
  return result;
}

// A rank that is not known is checked when the node runs.
bool has_few_axes(const Node& node) { return node.input(0).rank <= kSpatialAxes + 2; }

Kernel pool_kernel(Device& device, const Node& node, Pooling pooling) {
  return [launch = SPK_LAUNCHER(device, spk_pool), op = ops::WindowOp(node),
          pooling](const Call& call) {
    const Shape x = call.shape(0);
    const ops::Window window = op.over(ops::spatial_extents(x));
    const Shape shape = ops::channels_last(x[0], window.extents(&WindowAxis::output), x.back());
    const Output y{call.output(0, shape), Type(call.dtype(0))};
    if (!y.data) return;
    const int64_t count = element_count(shape);
    launch(grid_for(count), count, by_value(window, x.back(), 1), pooling, input_of(call.tensor(0)),
           {}, y);
  };
}

Kernel max_pool(Device& device, const Node& node) {
  return pool_kernel(device, node, Pooling::kMaximum);
}

Kernel average_pool(Device& device, const Node& node) {
  return pool_kernel(
      device, node,
      node.flag("count_include_pad") ? Pooling::kAverageWithPadding : Pooling::kAverage);
}

// With one input for each group, a matrix product would have next to nothing to sum.
bool is_depthwise(const ops::Filter& filter) {
  return filter.group_inputs == 1 && filter.groups > 1;
}

// Whether each pixel of the input is the window of the same pixel of the output.
bool is_pointwise(const ops::Window& window) {
  return std::all_of(window.axes.begin(), window.axes.end(), [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
  });
}

class Convolution {
 public:
  Convolution(Device& device, const Node& node)
      : steps_(device),
        unfold_(SPK_LAUNCHER(device, spk_unfold)),
        pool_(SPK_LAUNCHER(device, spk_pool)),
        op_(node),
        groups_(node.integer("group", 1)),
        activation_(ops::fused_activation(node)) {
    if (node.input(1).data) constant_weights_ = upload_weights(device, node.input(1));
  }

  bool has_constant_weights() const { return constant_weights_ != nullptr; }

  void operator()(const Call& call) const {
    const Shape x = call.shape(0), w = call.shape(1);
    const ops::Filter filter = ops::read_filter(w, groups_);
    const ops::Window window = op_.over(ops::spatial_extents(x), ops::kernel_of(w));
    ops::check_channels(call, filter.inputs());
    const Shape shape = ops::channels_last(x[0], window.extents(&WindowAxis::output), w[0]);
    steps_.layer(call, shape, activation_, [&](void* sums) {
      const int64_t count = element_count(shape);
      const Input weights{weights_for(call), Type(call.dtype(1))};
      if (!is_depthwise(filter))
        return multiply(call, filter, window, count / w[0], weights.data, sums);
      pool_(grid_for(count), count, by_value(window, groups_, filter.group_outputs()),
            Pooling::kWeightedSum, input_of(call.tensor(0)), weights, {sums, weights.type});
    });
  }

 private:
  // From ONNX's [output, input, tap] to [output, tap, input], or to [tap, output] if depthwise.
  void reorder(const SpkTensor& weights, const void* from, void* to) const {
    const ops::Filter filter = ops::read_filter(shape_of(weights), groups_);
    const ops::View view = ops::View::dense({filter.outputs, filter.group_inputs, filter.taps})
                               .permuted(is_depthwise(filter) ? Shape{2, 0, 1} : Shape{0, 2, 1});
    steps_.copy(false, {view, ops::View::dense(view.shape)}, weights.dtype, from, to);
  }

  std::shared_ptr<void> upload_weights(Device& device, const SpkTensor& weights) const {
    const size_t size = byte_size(weights.dtype, shape_of(weights));
    if (size == 0) return nullptr;
    const auto release = [&device](void* data) { device.deallocate(data); };
    const std::shared_ptr<void> reordered(device.allocate(size), release);
    const std::shared_ptr<void> original(device.allocate(size), release);
    device.upload(original.get(), weights.data, size);
    reorder(weights, original.get(), reordered.get());
    return reordered;
  }

  const void* weights_for(const Call& call) const {
    if (constant_weights_) return constant_weights_.get();
    void* reordered =
        call.scratch<char>({static_cast<int64_t>(byte_size(call.dtype(1), call.shape(1)))});
    reorder(call.tensor(1), call.input(1), reordered);
    return reordered;
  }

  // One product for each group, whose rows are the windows of the output's pixels.
  void multiply(const Call& call, const ops::Filter& filter, const ops::Window& window,
                int64_t pixels, const void* weights, void* sums) const {
    const SpkDtype dtype = call.dtype(0);
    const int64_t depth = filter.taps * filter.group_inputs, width = filter.group_outputs();
    const auto multiply_rows = [&](const void* rows, int64_t first, int64_t count) {
      steps_.multiply(call,
                      {dtype,
                       {count, width, depth, false, true, 1},
                       groups_,
                       {rows, groups_ * depth, depth},
                       {weights, depth, width * depth},
                       0,
                       {advanced(sums, first * filter.outputs, dtype), filter.outputs, width}});
    };
    if (depth == 0 || is_pointwise(window)) return multiply_rows(call.input(0), 0, pixels);

    constexpr int64_t kMostScratchBytes = 64 << 20;
    const int64_t run_bytes = filter.group_inputs * dtype_size(dtype);
    const int64_t row_bytes = groups_ * filter.taps * run_bytes;
    const int64_t each = std::clamp<int64_t>(kMostScratchBytes / row_bytes, 1, pixels);
    void* rows = call.scratch<char>({each, row_bytes});
    const int unit = widest_unit(call.input(0), rows, run_bytes);
    for (int64_t first = 0; first < pixels; first += each) {
      const int64_t count = std::min(each, pixels - first), units = count * row_bytes / unit;
      unfold_(grid_for(units), units, by_value(window, groups_, run_bytes / unit), first, unit,
              call.input(0), rows);
      multiply_rows(rows, first, count);
    }
  }

  Primitives steps_;
  Launcher<decltype(spk_unfold)> unfold_;
  Launcher<decltype(spk_pool)> pool_;
  ops::WindowOp op_;
  int64_t groups_;
  Activation activation_;
  std::shared_ptr<void> constant_weights_;
};

Kernel convolution(Device& device, const Node& node) {
  const Convolution layer(device, node);
  return Kernel(layer).using_input(1, layer.has_constant_weights() ? SPK_USE_SHAPE : SPK_USE_DATA);
}

}  // namespace

Operators window_operators() {
  return {
      {{"spokert.AveragePool", 1, 1, "T -> T", kReals}, average_pool, has_few_axes},
      {{"spokert.Conv", 1, 1, "T T T? T? -> T", kReals}, convolution, has_few_axes},
      {{"spokert.MaxPool", 1, 1, "T -> T", kReals}, max_pool, has_few_axes},
  };
}

}  // namespace spokert::gpu

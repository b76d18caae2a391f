// IntegerLinear and IntegerConv: Linear and Conv for 8-bit inputs and weights, with exact sums.
//
//   sum = (x - x_zero) . (w - w_zero) + offset
//
// Without a scale, the result is that sum as an int32. With one, it is the float
// activation(sum * scale + bias + residual). With a y_zero too, that float is rounded, y_zero is
// added, and the result saturates to a byte. w_zero, offset and scale have one element, or one for
// each output channel.
#include <algorithm>

#include "providers/cpu/convolution/patches.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/integer/product.h"
#include "providers/cpu/integer/quantization.h"

namespace spokert::cpu {
namespace {

using simd::IntegerBlock;

enum Input { kX, kW, kBias, kResidual, kXZero, kWZero, kOffset, kScale, kYZero };

constexpr DtypeSet kBytes = dtype_set(SPK_INT8) | dtype_set(SPK_UINT8);

// The input in the type that the kernels take. Flipping the top bit moves a byte by 128.
struct Activations {
  Activations(Device& device, const Call& call)
      : data(call.input<uint8_t>(kX)), zero(zero_point(call, kXZero)) {
    const bool is_signed = call.dtype(kX) == SPK_INT8;
    if (is_signed == device.integers.takes_signed) return;
    const int64_t count = element_count(call.shape(kX));
    uint8_t* flipped = call.scratch<uint8_t>({count});
    device.pool.for_ranges(count, 1, [from = data, flipped](int64_t begin, int64_t end) {
      std::transform(from + begin, from + end, flipped + begin, [](uint8_t x) { return x ^ 128; });
    });
    data = flipped;
    zero += is_signed ? 128 : -128;
  }

  const uint8_t* data;
  int32_t zero;
};

// An input that has one element or one for each channel, laid out as the weights' column sums are.
// If it is left out, each element is zero.
template <typename To, typename From = To>
To* per_column(const Call& call, const IntegerWeights& w, Input input, const char* name) {
  To* columns = call.scratch<To>({w.count, w.padded_columns});
  std::fill_n(columns, w.count * w.padded_columns, To{});
  if (!call.has_input(input)) return columns;
  const int64_t size = element_count(call.shape(input));
  if (size != 1 && size != w.count * w.columns) {
    refuse(name, " has shape ", call.shape(input), ", but there are ", w.count * w.columns,
           " output channels");
  }
  const From* from = call.input<From>(input);
  for (int64_t group = 0; group < w.count; ++group) {
    To* to = columns + group * w.padded_columns;
    size == 1 ? std::fill_n(to, w.columns, *from)
              : std::copy_n(from + group * w.columns, w.columns, to);
  }
  return columns;
}

// What the zero points add to a sum: -x_zero * sum(w - w_zero) - w_zero * sum(x).
IntegerBlock corrections(const Call& call, const IntegerWeights& w, int32_t x_zero) {
  const char* name = "the weights' zero point";
  int32_t* zeros = call.dtype(kW) == SPK_INT8 ? per_column<int32_t, int8_t>(call, w, kWZero, name)
                                              : per_column<int32_t, uint8_t>(call, w, kWZero, name);
  int32_t* offsets = per_column<int32_t>(call, w, kOffset, "the bias");
  const uint32_t depth = w.depth, shift = w.shift;
  uint32_t any_zero = 0;
  for (int64_t first = 0; first < w.count * w.padded_columns; first += w.padded_columns) {
    for (int64_t i = first, last = first + w.columns; i < last; ++i) {
      any_zero |= zeros[i] += shift;
      offsets[i] -= x_zero * (w.column_sums[i] - depth * zeros[i]);
    }
  }
  IntegerBlock block{};
  block.offsets = offsets;
  block.weight_zeros = any_zero ? zeros : nullptr;
  return block;
}

// The bounds of a result that fits in a byte once its zero point is added.
Activation within_a_byte(const Activation& activation, SpkDtype dtype, int32_t zero) {
  const float low = (dtype == SPK_INT8 ? INT8_MIN : 0) - zero, high = low + UINT8_MAX;
  if (activation.kind == Activation::kNone) return {Activation::kClip, low, high};
  return {Activation::kClip, std::clamp(activation.alpha, low, high),
          std::clamp(activation.beta, low, high)};
}

// Makes the output. Unless that is empty, `compute` gets the block's part that describes it.
void compute_result(Device& device, const Call& call, const Shape& shape, const IntegerWeights& w,
                    int32_t x_zero, const Activation& activation,
                    const std::function<void(const IntegerBlock&)>& compute) {
  const auto run = [&](IntegerBlock::Output output, const simd::Epilogue& epilogue, void* y) {
    if (!y) return;
    IntegerBlock block = corrections(call, w, x_zero);
    block.output = output;
    block.scales = per_column<float>(call, w, kScale, "the scale");
    block.bias = per_column<float>(call, w, kBias, "the bias");
    block.residual = epilogue.residual;
    block.activation = epilogue.activation;
    block.zero = zero_point(call, kYZero);
    block.y = y;
    compute(block);
  };
  if (call.has_input(kYZero)) {
    const Activation clip = within_a_byte(activation, call.dtype(kYZero), zero_point(call, kYZero));
    run(IntegerBlock::kBytes, {nullptr, nullptr, clip}, call.output(0, shape));
  } else if (call.has_input(kScale)) {
    compute_output(device, call, shape, activation, [&](const simd::Epilogue& last, float* y) {
      run(IntegerBlock::kFloats, last, y);
    });
  } else {
    run(IntegerBlock::kSums, {}, call.output(0, shape));
  }
}

Kernel integer_linear(Device& device, const Node& node) {
  const bool transposed = node.flag("transB");
  const auto prepare = [&device, transposed](const SpkTensor& w, const Allocate& allocate) {
    if (w.rank != 2) refuse("the weights have shape ", shape_of(w), ", but must be a matrix");
    return IntegerWeights(device, {w, 1, w.shape[transposed], w.shape[!transposed], transposed},
                          allocate);
  };
  const auto run = [&device, transposed, activation = ops::fused_activation(node)](
                       const Call& call, const IntegerWeights& w) {
    const ops::Linear work = ops::resolve_linear(call, transposed);
    const Activations x(device, call);
    const auto find_rows = [&](int64_t, int64_t first, int64_t count, const uint8_t** starts) {
      for (int64_t i = 0; i < count; ++i) starts[i] = x.data + (first + i) * work.depth;
    };
    compute_result(device, call, work.shape, w, x.zero, activation, [&](const IntegerBlock& y) {
      multiply(device, call, {work.rows, find_rows, {{0, work.depth}}, w, y});
    });
  };
  return with_weights(device, node, prepare, run);
}

Kernel integer_convolution(Device& device, const Node& node) {
  const int64_t groups = node.integer("group", 1);
  const auto prepare = [&device, groups](const SpkTensor& w, const Allocate& allocate) {
    const ops::Filter f = ops::read_filter(shape_of(w), groups);
    return IntegerWeights(
        device, {w, groups, f.group_inputs * f.taps, f.group_outputs(), true, f.taps}, allocate);
  };
  const auto run = [&device, groups, op = ops::WindowOp(node),
                    activation = ops::fused_activation(node)](const Call& call,
                                                              const IntegerWeights& w) {
    const Shape images = call.shape(kX), weights = call.shape(kW);
    const ops::Filter filter = ops::read_filter(weights, groups);
    const ops::Window window = op.over(ops::spatial_extents(images), ops::kernel_of(weights));
    ops::check_channels(call, filter.inputs());
    const Shape extents = window.extents(&ops::WindowAxis::output);
    const Shape shape = ops::channels_last(images[0], extents, filter.outputs);
    const Activations x(device, call);
    compute_result(device, call, shape, w, x.zero, activation, [&](const IntegerBlock& y) {
      const Patches<uint8_t> patches(device, call, window, images[0], filter.inputs(), x.data,
                                     x.zero);
      const auto find_rows = [&](int64_t group, int64_t first, int64_t count, const uint8_t** to) {
        patches.find(group * filter.group_inputs, first, count, to);
      };
      multiply(device, call,
               {images[0] * element_count(extents), find_rows, patches.spans(filter), w, y});
    });
  };
  return with_weights(device, node, prepare, run);
}

bool has_consistent_types(const Node& node) {
  const auto is_byte = [&](Input input) { return dtype_set(node.input(input).dtype) & kBytes; };
  const SpkDtype y = node.output(0).dtype;
  const Activation::Kind activation = ops::fused_activation(node).kind;
  if (!is_byte(kW) || node.input(kOffset).dtype == SPK_INT64) return false;
  if (!node.has_input(kScale)) {
    return y == SPK_INT32 && activation == Activation::kNone && !node.has_input(kBias) &&
           !node.has_input(kResidual) && !node.has_input(kYZero);
  }
  if (!node.has_input(kYZero)) return y == SPK_FLOAT32;
  return is_byte(kYZero) && y == node.input(kYZero).dtype && !node.has_input(kResidual) &&
         (activation == Activation::kNone || activation == Activation::kClip);
}

}  // namespace

Operators integer_layers_operators() {
  constexpr const char* kTypes = "T U f? f? T? U? i? f? n? -> n";
  return {
      {{"spokert.IntegerConv", 1, 1, kTypes, kBytes}, integer_convolution, has_consistent_types},
      {{"spokert.IntegerLinear", 1, 1, kTypes, kBytes}, integer_linear, has_consistent_types},
  };
}

}  // namespace spokert::cpu

// Linear quantisation. Each granularity is a broadcast of the scale and the zero point, and the
// map's conversion to the integer type does the saturating.
#include <algorithm>
#include <cstring>

#include "providers/cpu/integer/quantization.h"
#include "providers/cpu/map.h"
#include "providers/cpu/scalar.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {
namespace {

constexpr float kZero = 0, kOne = 1;

constexpr auto kQuotient = [](float x, float scale) { return x / scale; };
constexpr auto kQuantize = [](auto x, auto scale, auto zero) { return kRound(x / scale) + zero; };
constexpr auto kDequantize = [](float x, float scale, float zero) { return (x - zero) * scale; };

// Shapes for the data, and for its scale and zero point, under which they broadcast.
class Granularity {
 public:
  Granularity(const Call& call, int64_t axis, int64_t block) : call_(call) {
    const Shape x = call.shape(0), scale = call.shape(1);
    const bool per_tensor = element_count(scale) == 1 && (block == 0 || scale.size() != x.size());
    if (call.has_input(2) && call.shape(2) != scale &&
        !(per_tensor && element_count(call.shape(2)) == 1)) {
      refuse("the zero point has shape ", call.shape(2), ", but the scale has ", scale);
    }
    if (per_tensor) {
      data_ = x;
      return;
    }
    const size_t index = axis_of(axis, x);
    const int64_t outer = element_count({x.begin(), x.begin() + index}), length = x[index];
    const int64_t inner = element_count({x.begin() + index + 1, x.end()});
    Shape expected{length};
    data_ = {outer, length, inner};
    parameters_ = {length, 1};
    if (block != 0) {
      expected = x;
      expected[index] = split_into_blocks(block);
    }
    if (scale != expected) {
      refuse("the scale has shape ", scale, ", but axis ", axis, " of ", x, " needs ", expected);
    }
  }

  const Shape& shape() const { return data_; }

  // The data, the scale and the zero point.
  MapOperands operands() const {
    return {view_of(call_.dtype(0), data_, call_.input(0)), parameter(1),
            call_.has_input(2) ? parameter(2) : scalar_view(kZero)};
  }

 private:
  // Returns the number of blocks.
  int64_t split_into_blocks(int64_t block) {
    if (block < 0) refuse("block_size must not be negative, but is ", block);
    const int64_t outer = data_[0], length = data_[1], inner = data_[2];
    const int64_t blocks = length / block + (length % block != 0);
    if (length > 0 && length % block == 0) {
      data_ = {outer, blocks, block, inner};
      parameters_ = {outer, blocks, 1, inner};
    } else {
      parameters_ = data_;
      uneven_block_ = block;
    }
    return blocks;
  }

  SpkTensor parameter(size_t index) const {
    const void* data = uneven_block_ > 0 ? repeat_for_each_element(index) : call_.input(index);
    return view_of(call_.dtype(index), parameters_, data);
  }

  // No broadcast describes a last block that is shorter than the rest.
  const void* repeat_for_each_element(size_t index) const {
    if (element_count(data_) == 0) return nullptr;
    const int64_t outer = data_[0], length = data_[1];
    const int64_t row = data_[2] * dtype_size(call_.dtype(index));
    char* repeated = call_.scratch<char>({outer, length, row});
    const char* from = call_.input<char>(index);
    char* to = repeated;
    for (int64_t i = 0; i < outer; ++i) {
      for (int64_t left = length; left > 0; left -= uneven_block_, from += row) {
        for (int64_t j = std::min(left, uneven_block_); j > 0; --j, to += row) {
          std::memcpy(to, from, row);
        }
      }
    }
    return repeated;
  }

  const Call& call_;
  Shape data_, parameters_;
  int64_t uneven_block_ = 0;
};

SpkTensor as_float16(const Call& call, const SpkTensor& tensor) {
  const Shape shape = shape_of(tensor);
  Half* rounded = call.scratch<Half>(shape);
  convert(tensor.dtype, tensor.data, SPK_FLOAT16, rounded, element_count(shape));
  return {SPK_FLOAT16, tensor.rank, tensor.shape, rounded};
}

// Replaces the data by its quotient in float16, which may round to another integer than the exact
// one does, and the scale by one.
void divide_in_float16(ThreadPool& pool, const Call& call, MapOperands& operands) {
  const Shape shape = shape_of(operands[0]);
  Half* quotient = call.scratch<Half>(shape);
  map_into(pool, loop_over<kQuotient, float, float>(),
           {as_float16(call, operands[0]), as_float16(call, operands[1])}, shape, SPK_FLOAT16,
           quotient);
  operands[0].dtype = SPK_FLOAT16;
  operands[0].data = quotient;
  operands[1] = scalar_view(kOne);
}

// The dtype of QuantizeLinear's division.
int64_t precision_of(const Node& node) {
  const int64_t precision = node.integer("precision", 0);
  return precision != 0 ? precision : node.input(1).dtype;
}

bool has_known_precision(const Node& node) {
  const int64_t precision = precision_of(node);
  return precision == SPK_FLOAT16 || precision == SPK_FLOAT32 || precision == SPK_FLOAT64 ||
         precision == SPK_INT32;
}

Kernel linear_map(Device& device, const Node& node, const MapLoop& loop, bool divides_in_float16) {
  return [&device, loop, divides_in_float16, dtype = node.output(0).dtype,
          axis = node.integer("axis", 1), block = node.integer("block_size", 0)](const Call& call) {
    const Granularity granularity(call, axis, block);
    MapOperands operands = granularity.operands();
    if (divides_in_float16) divide_in_float16(device.pool, call, operands);
    map_into(device.pool, loop, operands, granularity.shape(), dtype,
             call.output(0, call.shape(0)));
  };
}

// The usual case, float32 to bytes with one scale, has a vector kernel.
void quantize_to_bytes(Device& device, const Call& call, float scale, float zero, SpkDtype dtype) {
  using Bounds = simd::Kernels::Bounds;
  const Bounds limits = dtype == SPK_INT8 ? Bounds{INT8_MIN, INT8_MAX} : Bounds{0, UINT8_MAX};
  const Shape shape = call.shape(0);
  auto* y = call.output<uint8_t>(0, shape);
  device.pool.for_ranges(element_count(shape), kCostOfArithmetic, [&](int64_t begin, int64_t end) {
    device.simd.quantize(call.input<float>(0) + begin, end - begin, scale, zero, limits, y + begin);
  });
}

bool has_one_scale(const Call& call) {
  return element_count(call.shape(1)) == 1 &&
         (!call.has_input(2) || element_count(call.shape(2)) == 1);
}

Kernel quantize(Device& device, const Node& node) {
  const int64_t precision = precision_of(node);
  const MapLoop loop = precision == SPK_FLOAT16 || precision == SPK_FLOAT32
                           ? loop_over<kQuantize, float, float, float>()
                           : loop_over<kQuantize, double, double, double>();
  const Kernel general = linear_map(device, node, loop, precision == SPK_FLOAT16);
  const SpkDtype dtype = node.output(0).dtype;
  if (node.input(0).dtype != SPK_FLOAT32 || precision != SPK_FLOAT32 || dtype_size(dtype) != 1 ||
      node.integer("block_size", 0) != 0) {
    return general;
  }
  return [&device, general, dtype](const Call& call) {
    if (!has_one_scale(call)) return general(call);
    const float zero = call.has_input(2) ? scalar_as<float>(call, 2, "the zero point") : 0;
    quantize_to_bytes(device, call, scalar_as<float>(call, 1, "the scale"), zero, dtype);
  };
}

Kernel dequantize(Device& device, const Node& node) {
  const Kernel general =
      linear_map(device, node, loop_over<kDequantize, float, float, float>(), false);
  if (dtype_size(node.input(0).dtype) != 1 || node.input(1).dtype != SPK_FLOAT32 ||
      node.output(0).dtype != SPK_FLOAT32 || node.integer("block_size", 0) != 0) {
    return general;
  }
  return [&device, general](const Call& call) {
    if (!has_one_scale(call)) return general(call);
    const simd::Quantization from = quantization(call, 1, call.dtype(0));
    const Shape shape = call.shape(0);
    float* y = call.output<float>(0, shape);
    device.pool.for_ranges(
        element_count(shape), kCostOfArithmetic, [&](int64_t begin, int64_t end) {
          device.integers.dequantize(call.input<uint8_t>(0) + begin, from, end - begin, y + begin);
        });
  };
}

// The scale and zero point that map the elements' range, widened to hold zero, onto uint8's.
std::pair<float, float> fit_to_uint8(const Device& device, const float* x, int64_t count) {
  const auto [low, high] = device.simd.bounds_with_zero(x, count);
  const float scale = low == high ? 1 : (high - low) / UINT8_MAX;
  return {scale, kRound(kMinimum(-low / scale, float{UINT8_MAX}))};
}

Kernel dynamic_quantize(Device& device, const Node&) {
  return [&device](const Call& call) {
    const auto [scale, zero] =
        fit_to_uint8(device, call.input<float>(0), element_count(call.shape(0)));
    quantize_to_bytes(device, call, scale, zero, SPK_UINT8);
    *call.output<float>(1, {}) = scale;
    convert(SPK_FLOAT32, &zero, SPK_UINT8, call.output(2, {}), 1);
  };
}

}  // namespace

Operators quantize_operators() {
  constexpr DtypeSet kUint8 = dtype_set(SPK_UINT8);
  constexpr DtypeSet kNarrow =
      kUint8 | dtype_set(SPK_INT8) | dtype_set(SPK_UINT16) | dtype_set(SPK_INT16);
  return {
      {{"DequantizeLinear", 10, 28, "T r T? -> r", kNarrow | kInt32}, dequantize},
      {{"DynamicQuantizeLinear", 11, 11, "f -> T f T", kUint8}, dynamic_quantize},
      {{"QuantizeLinear", 10, 28, "n n T? -> T", kNarrow}, quantize, has_known_precision},
  };
}

}  // namespace spokert::cpu

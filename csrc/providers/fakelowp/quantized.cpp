// 8-bit integers: to them, from them, and their matrix products.
#include "ops/product.h"
#include "providers/fakelowp/operators.h"

namespace spokert::fakelowp {
namespace {

// A scale or a zero point for each element of `shape`, from one for all or one for each along
// `axis`.
template <typename T>
Array<T> along_axis(const Call& call, Array<T> parameter, const Shape& shape, int64_t axis) {
  if (parameter.count == 1) {
    parameter.shape = {};
  } else {
    const size_t index = axis_of(axis, shape);
    if (parameter.shape != Shape{shape[index]}) {
      refuse("a scale or zero point has shape ", parameter.shape, ", but axis ", axis, " of ",
             shape, " needs ", Shape{shape[index]});
    }
    parameter.shape.resize(shape.size() - index, 1);
  }
  return expand(call, parameter, shape);
}

// The same for a product, in which a vector runs along the rows (-2) or the columns (-1).
template <typename T>
Array<T> across(const Call& call, const Array<T>& parameter, const Shape& shape, int64_t axis) {
  return parameter.shape.size() > 1 ? expand(call, parameter, shape)
                                    : along_axis(call, parameter, shape, axis);
}

constexpr int64_t kRows = -2, kColumns = -1;

void store_quantized(const Call& call, SpkDtype dtype, const Numbers& steps, const Integers& zero) {
  const float low = dtype == SPK_INT8 ? INT8_MIN : 0, high = low + UINT8_MAX;
  uint8_t* y = call.output<uint8_t>(0, steps.shape);
  for (int64_t i = 0; i < steps.count; ++i) {
    const float whole = steps[i].is_nan() ? 0 : std::nearbyint(steps[i].value());
    y[i] = static_cast<uint8_t>(static_cast<int>(std::clamp(whole + zero[i], low, high)));
  }
}

Kernel quantize(Device&, const Node& node) {
  return [axis = node.integer("axis", 1), dtype = node.output(0).dtype](const Call& call) {
    const Numbers x = load_numbers(call, 0);
    const Numbers scale = along_axis(call, load_numbers(call, 1), x.shape, axis);
    for (int64_t i = 0; i < x.count; ++i) x[i] = x[i] / scale[i];
    store_quantized(call, dtype, x, along_axis(call, load_integers(call, 2), x.shape, axis));
  };
}

Kernel dequantize(Device&, const Node& node) {
  return [axis = node.integer("axis", 1), dtype = node.output(0).dtype](const Call& call) {
    const Integers x = load_integers(call, 0);
    const Integers zero = along_axis(call, load_integers(call, 2), x.shape, axis);
    const Numbers scale = along_axis(call, load_numbers(call, 1), x.shape, axis), y(call, x.shape);
    // 33 bits times 11 are exact in float64.
    for (int64_t i = 0; i < x.count; ++i) y[i] = Number((x[i] - zero[i]) * scale[i].wide());
    store(call, 0, dtype, y);
  };
}

Integers centred(const Call& call, size_t input, size_t zero_point, int64_t axis) {
  const Integers x = load_integers(call, input);
  const Integers zero = across(call, load_integers(call, zero_point), x.shape, axis);
  for (int64_t i = 0; i < x.count; ++i) x[i] -= zero[i];
  return x;
}

// ProductOp reads MatMul's inputs, and these operators have theirs in other places.
ops::Product resolve(const ops::ProductOp& op, const Integers& a, const Integers& b) {
  const SpkTensor operands[] = {view_of(SPK_INT64, a.shape, a.data),
                                view_of(SPK_INT64, b.shape, b.data)};
  SpkCall matmul{};
  matmul.inputs = operands;
  matmul.input_count = 2;
  return op.resolve(Call(matmul));
}

Array<int32_t> integer_product(const Call& call, const ops::ProductOp& op, const Integers& a,
                               const Integers& b) {
  const ops::Product work = resolve(op, a, b);
  const int64_t m = work.gemm.m, n = work.gemm.n, depth = work.gemm.k;
  const Array<int32_t> y(call, work.shape);
  for (int64_t i = 0; i < y.count; ++i) {
    const auto [a_matrix, b_matrix] = work.batch.offsets(i / n / m);
    const int64_t row = (a_matrix * m + i / n % m) * depth, column = b_matrix * depth * n + i % n;
    uint32_t sum = 0;  // It wraps around.
    for (int64_t k = 0; k < depth; ++k) sum += a[row + k] * b[column + k * n];
    y[i] = static_cast<int32_t>(sum);
  }
  return y;
}

Kernel matmul_integer(Device&, const Node& node) {
  return [op = ops::ProductOp(node)](const Call& call) {
    const Integers a = centred(call, 0, 2, kRows), b = centred(call, 1, 3, kColumns);
    const Array<int32_t> y = integer_product(call, op, a, b);
    std::copy(y.begin(), y.end(), call.output<int32_t>(0, y.shape));
  };
}

Kernel qlinear_matmul(Device&, const Node& node) {
  return [op = ops::ProductOp(node), dtype = node.output(0).dtype](const Call& call) {
    const Integers a = centred(call, 0, 2, kRows), b = centred(call, 3, 5, kColumns);
    const Array<int32_t> sums = integer_product(call, op, a, b);
    const Numbers a_scale = across(call, load_numbers(call, 1), sums.shape, kRows);
    const Numbers b_scale = across(call, load_numbers(call, 4), sums.shape, kColumns);
    const Numbers y_scale = across(call, load_numbers(call, 6), sums.shape, kRows);
    const Numbers steps(call, sums.shape);
    for (int64_t i = 0; i < sums.count; ++i) {
      // In float16 the sum would overflow, and the product of two usual scales underflow.
      const float factor = a_scale[i].value() * b_scale[i].value() / y_scale[i].value();
      steps[i] = Number(double{static_cast<float>(sums[i])} * factor);
    }
    store_quantized(call, dtype, steps, across(call, load_integers(call, 7), sums.shape, kRows));
  };
}

bool has_no_blocks(const Node& node) {
  return has_no_float64(node) && node.integer("block_size", 0) == 0;
}

bool is_byte(const SpkTensor& tensor) { return dtype_set(tensor.dtype) & kBytes; }

bool multiplies_bytes(const Node& node) {
  return is_byte(node.input(1)) && node.output(0).dtype == SPK_INT32;
}

bool requantizes_bytes(const Node& node) {
  return has_no_float64(node) && is_byte(node.input(3)) && is_byte(node.output(0)) &&
         node.input(7).dtype == node.output(0).dtype;
}

}  // namespace

Operators quantized_operators() {
  return {
      {{"DequantizeLinear", 10, 28, "T r T? -> r", kBytes | kInt32}, dequantize, has_no_blocks},
      {{"MatMulInteger", 10, 10, "T U T? U? -> i", kBytes}, matmul_integer, multiplies_bytes},
      {{"QLinearMatMul", 10, 21, "T r T U r U r n -> n", kBytes},
       qlinear_matmul,
       requantizes_bytes},
      {{"QuantizeLinear", 10, 28, "r r T? -> T", kBytes}, quantize, has_no_blocks},
  };
}

}  // namespace spokert::fakelowp

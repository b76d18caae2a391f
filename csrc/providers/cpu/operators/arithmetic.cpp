// Arithmetic on two or more tensors. Integers wrap around.
#include "providers/cpu/map.h"
#include "providers/cpu/scalar.h"

namespace spokert::cpu {
namespace {

[[noreturn]] void refuse_zero_divisor() { refuse("integer division by zero"); }

// The lowest integer divided by -1 overflows, on which the processor traps.
constexpr auto kDivide = [](auto a, auto b) {
  if constexpr (std::is_integral_v<decltype(a)>) {
    if (b == 0) refuse_zero_divisor();
    if (is_negative(b) && kNegate(b) == 1) return kNegate(a);
  }
  return a / b;
};

// It has the sign of the dividend.
constexpr auto kTruncatedRemainder = [](auto a, auto b) {
  if constexpr (std::is_integral_v<decltype(a)>) {
    return kSubtract(a, kMultiply(kDivide(a, b), b));
  } else {
    return std::fmod(a, b);
  }
};

// It has the sign of the divisor, even as a floating zero.
constexpr auto kFlooredRemainder = [](auto a, auto b) {
  const auto rest = kTruncatedRemainder(a, b);
  if (rest == 0) return static_cast<decltype(a)>(is_negative(b) ? -0.0 : 0.0);
  return is_negative(rest) == is_negative(b) ? rest : rest + b;
};

constexpr auto kCube = [](auto x) { return x * x * x; };
constexpr auto kRealPower = [](auto base, auto exponent) { return std::pow(base, exponent); };

// A negative exponent gives the truncated reciprocal.
constexpr auto kIntegerPower = [](int64_t base, auto exponent) {
  if (is_negative(exponent)) base = kDivide(int64_t{1}, base);
  int64_t power = 1;
  for (auto bits = wrapping(kAbsolute(exponent)); bits != 0; bits >>= 1, base = kSquare(base)) {
    if (bits & 1) power = kMultiply(power, base);
  }
  return power;
};

Kernel mod(Device& device, const Node& node) {
  const LoopChooser choose =
      node.flag("fmod") ? kOnNumbers<kTruncatedRemainder> : kOnNumbers<kFlooredRemainder>;
  return map_kernel(device, node, choose(node));
}

MapLoop power_loop(SpkDtype base, SpkDtype exponent) {
  const DtypeSet both = dtype_set(base) | dtype_set(exponent);
  if (!(both & ~(kFloat16 | kFloat32)))
    return loop_over<kRealPower, float, float>(kCostOfLibraryCall);
  if (both & kFloats) return loop_over<kRealPower, double, double>(kCostOfLibraryCall);
  if (exponent == SPK_UINT64) return loop_over<kIntegerPower, int64_t, uint64_t>();
  return loop_over<kIntegerPower, int64_t, int64_t>();
}

// Norms and GELU are exported with squares and cubes, for which pow() is many times too slow.
Kernel power(Device& device, const Node& node) {
  const SpkDtype dtype = node.input(0).dtype;
  return [&device, dtype, general = power_loop(dtype, node.input(1).dtype),
          square = kOnReals<kSquare, kCostOfArithmetic>(node),
          cube = kOnReals<kCube, kCostOfArithmetic>(node)](const Call& call) {
    const MapOperands operands{call.tensor(0), call.tensor(1)};
    const Shape shape = ops::broadcast_shape(operands.data(), 2);
    const bool is_uniform = (dtype_set(dtype) & kFloats) && element_count(call.shape(1)) == 1;
    const double exponent = is_uniform ? scalar_as<double>(call, 1, "the exponent") : 0;
    const MapLoop& loop = exponent == 2 ? square : exponent == 3 ? cube : general;
    map_into(device.pool, loop, operands, shape, dtype, call.output(0, shape));
  };
}

Shape shape_of_all(const Call& call) {
  std::vector<SpkTensor> inputs(call.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = call.tensor(i);
  return ops::broadcast_shape(inputs.data(), inputs.size());
}

// Combines two or more inputs from the left, in the loop's own type.
void combine(ThreadPool& pool, const MapLoop& loop, const Call& call, const Shape& shape, void* y) {
  SpkTensor so_far = call.tensor(0);
  for (size_t i = 1; i < call.input_count(); ++i) {
    map_into(pool, loop, {so_far, call.tensor(i)}, shape, loop.output, y);
    so_far = view_of(loop.output, shape, y);
  }
}

void share_only_input(const Call& call) { call.share(0, 0, call.shape(0)); }

template <LoopChooser kChoose>
Kernel variadic(Device& device, const Node& node) {
  if (node.input_count() == 1) return share_only_input;
  if (node.input_count() == 2) return mapped<kChoose>(device, node);
  return [&device, loop = kChoose(node)](const Call& call) {
    const Shape shape = shape_of_all(call);
    write_output(call, shape, call.dtype(0), loop.output,
                 [&](void* y) { combine(device.pool, loop, call, shape, y); });
  };
}

Kernel mean(Device& device, const Node& node) {
  if (node.input_count() == 1) return share_only_input;
  return [&device, add = kOnWrappingNumbers<kAdd>(node),
          divide = kOnNumbers<kDivide>(node)](const Call& call) {
    const Shape shape = shape_of_all(call);
    const uint64_t count = call.input_count();
    write_output(call, shape, call.dtype(0), add.output, [&](void* y) {
      combine(device.pool, add, call, shape, y);
      map_into(device.pool, divide, {view_of(add.output, shape, y), scalar_view(count)}, shape,
               add.output, y);
    });
  };
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {{"Add", 7, 14, "T T -> T", kNumbers}, mapped<kOnWrappingNumbers<kAdd>>},
      {{"Div", 7, 14, "T T -> T", kNumbers}, mapped<kOnNumbers<kDivide>>},
      {{"Max", 6, 13, "T+ -> T", kNumbers}, variadic<kOnNumbers<kMaximum>>},
      {{"Mean", 6, 13, "T+ -> T", kFloats}, mean},
      {{"Min", 6, 13, "T+ -> T", kNumbers}, variadic<kOnNumbers<kMinimum>>},
      {{"Mod", 10, 28, "T T -> T", kNumbers}, mod},
      {{"Mul", 7, 14, "T T -> T", kNumbers}, mapped<kOnWrappingNumbers<kMultiply>>},
      {{"Pow", 7, 15, "T n -> T", kFloats | kInt32 | kInt64}, power},
      {{"Sub", 7, 14, "T T -> T", kNumbers}, mapped<kOnWrappingNumbers<kSubtract>>},
      {{"Sum", 6, 13, "T+ -> T", kFloats}, variadic<kOnWrappingNumbers<kAdd>>},
  };
}

}  // namespace spokert::cpu

// Comparisons, and operations on truth values and bits.
#include "providers/cpu/map.h"
#include "providers/cpu/scalar.h"

namespace spokert::cpu {
namespace {

constexpr auto kEqual = [](auto a, auto b) { return a == b; };
constexpr auto kLess = [](auto a, auto b) { return a < b; };
constexpr auto kLessOrEqual = [](auto a, auto b) { return a <= b; };

constexpr auto kIsNan = [](auto x) { return is_nan(x); };
// Whether x is `low` or `high`: the infinity to be detected, or else NaN, which equals nothing.
constexpr auto kIsEither = [](auto x, auto low, auto high) -> bool {
  return (x == low) | (x == high);
};

constexpr auto kAnd = [](Bool a, Bool b) -> bool { return is_true(a) & is_true(b); };
constexpr auto kOr = [](Bool a, Bool b) -> bool { return is_true(a) | is_true(b); };
constexpr auto kXor = [](Bool a, Bool b) { return is_true(a) != is_true(b); };
constexpr auto kNot = [](Bool x) { return !is_true(x); };
constexpr auto kSelect = [](Bool condition, auto a, auto b) { return is_true(condition) ? a : b; };

constexpr auto kBitwiseAnd = [](auto a, auto b) { return a & b; };
constexpr auto kBitwiseOr = [](auto a, auto b) { return a | b; };
constexpr auto kBitwiseXor = [](auto a, auto b) { return a ^ b; };
constexpr auto kBitwiseNot = [](auto x) { return ~x; };

// A distance that is negative, or as large as the type, shifts every bit out. That holds for a
// narrower type too, which is extended before the shift and truncated after it.
constexpr uint64_t kWidth = 64;
constexpr auto kShiftLeft = [](uint64_t x, uint64_t by) { return by < kWidth ? x << by : 0; };
constexpr auto kShiftRight = [](auto x, auto by) {
  return wrapping(by) < kWidth ? x >> by : x >> (kWidth - 1) >> 1;
};

template <const auto& kFunction>
constexpr auto kLogical = mapped<loop_for<kFunction, kCostOfArithmetic, Bool>>;
template <const auto& kFunction>
constexpr auto kBitwise = mapped<loop_for<kFunction, kCostOfArithmetic, int32_t, int64_t>>;

template <LoopChooser kChoose>
Kernel swapped(Device& device, const Node& node) {
  return [&device, loop = kChoose(node)](const Call& call) {
    const MapOperands in_order{call.tensor(0), call.tensor(1)};
    const Shape shape = ops::broadcast_shape(in_order.data(), 2);
    map_into(device.pool, loop, {in_order[1], in_order[0]}, shape, SPK_BOOL, call.output(0, shape));
  };
}

Kernel is_infinite(Device& device, const Node& node) {
  using Limits = std::numeric_limits<float>;
  return map_kernel(
      device, node, kOnReals<kIsEither, kCostOfArithmetic>(node),
      {node.flag("detect_negative", true) ? -Limits::infinity() : Limits::quiet_NaN(),
       node.flag("detect_positive", true) ? Limits::infinity() : Limits::quiet_NaN()});
}

Kernel bit_shift(Device& device, const Node& node) {
  const bool left = node.choice("direction", {"LEFT", "RIGHT"}) == 0;
  return map_kernel(device, node,
                    left ? loop_over<kShiftLeft, uint64_t, uint64_t>()
                         : loop_for<kShiftRight, kCostOfArithmetic, int64_t, uint64_t>(node));
}

// Where only moves bits, so one loop serves all types of a size.
Kernel where(Device& device, const Node& node) {
  const size_t size = dtype_size(node.output(0).dtype);
  const MapLoop loop = size == 1   ? loop_over<kSelect, Bool, uint8_t, uint8_t>()
                       : size == 2 ? loop_over<kSelect, Bool, uint16_t, uint16_t>()
                       : size == 4 ? loop_over<kSelect, Bool, uint32_t, uint32_t>()
                                   : loop_over<kSelect, Bool, uint64_t, uint64_t>();
  return [&device, loop](const Call& call) {
    MapOperands operands{call.tensor(0), call.tensor(1), call.tensor(2)};
    operands[1].dtype = operands[2].dtype = loop.output;
    map_to_output(device.pool, loop, operands, call, loop.output);
  };
}

}  // namespace

Operators logic_operators() {
  return {
      {{"And", 7, 7, "T T -> T", kBool}, kLogical<kAnd>},
      {{"BitShift", 11, 28, "T T -> T", kIntegers}, bit_shift},
      {{"BitwiseAnd", 18, 18, "T T -> T", kIntegers}, kBitwise<kBitwiseAnd>},
      {{"BitwiseNot", 18, 18, "T -> T", kIntegers}, kBitwise<kBitwiseNot>},
      {{"BitwiseOr", 18, 18, "T T -> T", kIntegers}, kBitwise<kBitwiseOr>},
      {{"BitwiseXor", 18, 18, "T T -> T", kIntegers}, kBitwise<kBitwiseXor>},
      {{"Equal", 7, 19, "T T -> b", kAnyType}, mapped<kOnWrappingNumbers<kEqual>>},
      {{"Greater", 7, 13, "T T -> b", kNumbers}, swapped<kOnNumbers<kLess>>},
      {{"GreaterOrEqual", 12, 16, "T T -> b", kNumbers}, swapped<kOnNumbers<kLessOrEqual>>},
      {{"IsInf", 10, 20, "T -> b", kFloats}, is_infinite},
      {{"IsNaN", 9, 20, "T -> b", kFloats}, mapped<kOnReals<kIsNan, kCostOfArithmetic>>},
      {{"Less", 7, 13, "T T -> b", kNumbers}, mapped<kOnNumbers<kLess>>},
      {{"LessOrEqual", 12, 16, "T T -> b", kNumbers}, mapped<kOnNumbers<kLessOrEqual>>},
      {{"Not", 1, 1, "T -> T", kBool}, kLogical<kNot>},
      {{"Or", 7, 7, "T T -> T", kBool}, kLogical<kOr>},
      {{"Where", 9, 16, "b T T -> T", kAnyType}, where},
      {{"Xor", 7, 7, "T T -> T", kBool}, kLogical<kXor>},
  };
}

}  // namespace spokert::cpu

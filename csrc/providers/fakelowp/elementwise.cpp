// The elementwise operators and the activations.
#include "providers/fakelowp/operators.h"

namespace spokert::fakelowp {
namespace {

using Unary = Number (*)(Number);
using Binary = Number (*)(Number, Number);

Number unchanged(Number x) { return x; }
Number absolute(Number x) { return Number(std::fabs(x.value())); }
Number negated(Number x) { return Number(-x.value()); }
Number rounded_down(Number x) { return Number(std::floor(x.value())); }
Number rounded_up(Number x) { return Number(std::ceil(x.value())); }
Number relu(Number x) { return larger(x, Number()); }

// For no float16 argument is one of these, or the exponential, near a tie between two float16
// numbers. The tests check that, so the last bits of libm's result do not matter.
Number logarithm(Number x) { return Number(std::log(x.wide())); }
Number error_function(Number x) { return Number(std::erf(x.wide())); }
Number sigmoid(Number x) { return Number(1 / (1 + std::exp(-x.wide()))); }
Number hyperbolic_tangent(Number x) { return Number(std::tanh(x.wide())); }

Number plus(Number a, Number b) { return a + b; }
Number minus(Number a, Number b) { return a - b; }
Number times(Number a, Number b) { return a * b; }
Number over(Number a, Number b) { return a / b; }
Number leak(Number x, Number slope) { return x.value() < 0 ? x * slope : x; }

// The inputs, broadcast and combined from the first to the last.
Numbers fold_inputs(const Call& call, Binary combine) {
  const Shape shape = ops::broadcast_shape(&call.tensor(0), call.input_count());
  const Numbers y = expand(call, load_numbers(call, 0), shape);
  for (size_t input = 1; input < call.input_count(); ++input) {
    const Numbers x = expand(call, load_numbers(call, input), shape);
    for (int64_t i = 0; i < y.count; ++i) y[i] = combine(y[i], x[i]);
  }
  return y;
}

Kernel map_kernel(const Node& node, Unary function) {
  return [function, dtype = node.output(0).dtype](const Call& call) {
    const Numbers y = load_numbers(call, 0);
    for (Number& each : y) each = function(each);
    store(call, 0, dtype, y);
  };
}

Kernel fold_kernel(Binary combine) {
  return [combine](const Call& call) { store(call, 0, call.dtype(0), fold_inputs(call, combine)); };
}

template <Unary kFunction>
Kernel mapped(Device&, const Node& node) {
  return map_kernel(node, kFunction);
}

template <Binary kCombine>
Kernel folded(Device&, const Node&) {
  return fold_kernel(kCombine);
}

Kernel mean(Device&, const Node&) {
  return [](const Call& call) {
    const Numbers y = fold_inputs(call, plus);
    for (Number& each : y) each = average(each, call.input_count());
    store(call, 0, call.dtype(0), y);
  };
}

Kernel leaky_relu(Device&, const Node& node) {
  return [alpha = Number(node.real("alpha", 0.01f))](const Call& call) {
    const Numbers y = load_numbers(call, 0);
    for (Number& each : y) each = leak(each, alpha);
    store(call, 0, call.dtype(0), y);
  };
}

Number clip_bound(const Call& call, size_t input, Number otherwise) {
  if (!call.has_input(input)) return otherwise;
  const Numbers bound = load_numbers(call, input);
  if (bound.count != 1) refuse("a bound must be a scalar, but has shape ", bound.shape);
  return bound[0];
}

Kernel clip(Device&, const Node& node) {
  return [min = Number(node.real("min", -INFINITY)),
          max = Number(node.real("max", INFINITY))](const Call& call) {
    const Number low = clip_bound(call, 1, min), high = clip_bound(call, 2, max);
    const Numbers y = load_numbers(call, 0);
    for (Number& each : y) each = smaller(larger(each, low), high);
    store(call, 0, call.dtype(0), y);
  };
}

// A Cast to the same type is an Identity, which must not round.
Kernel cast(Device&, const Node& node) {
  if (node.input(0).dtype != node.output(0).dtype) return map_kernel(node, unchanged);
  return [](const Call& call) { call.share(0, 0, call.shape(0)); };
}

}  // namespace

Operators elementwise_operators() {
  return {
      {{"Abs", 6, 13, "T -> T", kReals}, mapped<absolute>},
      {{"Add", 7, 14, "T T -> T", kReals}, folded<plus>},
      {{"Cast", 6, 28, "T -> r", kReals}, cast, has_no_float64},
      {{"Ceil", 6, 13, "T -> T", kReals}, mapped<rounded_up>},
      {{"Clip", 6, 13, "T T? T? -> T", kReals}, clip},
      {{"Div", 7, 14, "T T -> T", kReals}, folded<over>},
      {{"Erf", 9, 13, "T -> T", kReals}, mapped<error_function>},
      {{"Exp", 6, 13, "T -> T", kReals}, mapped<exponential>},
      {{"Floor", 6, 13, "T -> T", kReals}, mapped<rounded_down>},
      {{"LeakyRelu", 6, 16, "T -> T", kReals}, leaky_relu},
      {{"Log", 6, 13, "T -> T", kReals}, mapped<logarithm>},
      {{"Max", 6, 13, "T+ -> T", kReals}, folded<larger>},
      {{"Mean", 6, 13, "T+ -> T", kReals}, mean},
      {{"Min", 6, 13, "T+ -> T", kReals}, folded<smaller>},
      {{"Mul", 7, 14, "T T -> T", kReals}, folded<times>},
      {{"Neg", 6, 13, "T -> T", kReals}, mapped<negated>},
      {{"PRelu", 7, 16, "T T -> T", kReals}, folded<leak>},
      {{"Reciprocal", 6, 13, "T -> T", kReals}, mapped<reciprocal>},
      {{"Relu", 6, 14, "T -> T", kReals}, mapped<relu>},
      {{"Sigmoid", 6, 13, "T -> T", kReals}, mapped<sigmoid>},
      {{"Sqrt", 6, 13, "T -> T", kReals}, mapped<square_root>},
      {{"Sub", 7, 14, "T T -> T", kReals}, folded<minus>},
      {{"Sum", 6, 13, "T+ -> T", kReals}, folded<plus>},
      {{"Tanh", 6, 13, "T -> T", kReals}, mapped<hyperbolic_tangent>},
  };
}

}  // namespace spokert::fakelowp

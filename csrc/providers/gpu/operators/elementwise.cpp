// Arithmetic, comparisons, activations and conversions, with broadcasting.
#include "ops/layers.h"
#include "providers/gpu/operators.h"
#include "providers/gpu/primitives.h"

namespace spokert::gpu {
namespace {

void share_first_input(const Call& call) { call.share(0, 0, call.shape(0)); }

Kernel map_kernel(Device& device, const Node& node, Operation operation,
                  Activation activation = {}) {
  const auto run = [steps = Primitives(device), operation, activation,
                    dtype = node.output(0).dtype](const Call& call) {
    const Operands given{call.tensor(0), call.tensor(1), call.tensor(2)};
    const Shape shape = ops::broadcast_shape(given.data(), given.size());
    const Site site(call, kMaxOperands, dtype, shape);
    steps.map(site.is_host(), operation, activation, {site.input(0), site.input(1), site.input(2)},
              shape, {site.output(0, shape), Type(dtype)});
  };
  return on_demand(run, node, kMaxOperands);
}

template <Operation kOperation>
Kernel mapped(Device& device, const Node& node) {
  return map_kernel(device, node, kOperation);
}

Kernel activation(Device& device, const Node& node) {
  return map_kernel(device, node, Operation::kConvert, ops::own_activation(node));
}

Kernel cast(Device& device, const Node& node) {
  if (node.input(0).dtype == node.output(0).dtype) return on_demand(share_first_input, node, 1);
  return map_kernel(device, node, Operation::kConvert);
}

// A kernel cannot report an error, so the host looks at the divisors first.
Kernel integer_division(Device& device, const Node& node) {
  const auto run = [divide = map_kernel(device, node, Operation::kDivide)](const Call& call) {
    const Input divisors{call.fetch(1, SPK_USE_HOST_DATA), Type(call.dtype(1))};
    const int64_t count = element_count(call.shape(0)) > 0 ? element_count(call.shape(1)) : 0;
    for (int64_t i = 0; i < count; ++i) {
      if (load_integer(divisors, i) == 0) refuse("integer division by zero");
    }
    divide(call);
  };
  return on_demand(run, node, 2);
}

// Combines any number of inputs from the left.
Kernel variadic_kernel(Device& device, const Node& node, Operation operation) {
  if (node.input_count() == 1) return on_demand(share_first_input, node, 1);
  const auto run = [steps = Primitives(device), operation](const Call& call) {
    std::vector<SpkTensor> inputs(call.input_count());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = call.tensor(i);
    const Shape shape = ops::broadcast_shape(inputs.data(), inputs.size());
    const SpkDtype dtype = call.dtype(0);
    const Site site(call, inputs.size(), dtype, shape);
    void* y = site.output(0, shape);
    for (size_t i = 1; i < inputs.size(); ++i) {
      const SpkTensor so_far = i == 1 ? site.input(0) : view_of(dtype, shape, y);
      steps.map(site.is_host(), operation, {}, {so_far, site.input(i)}, shape, {y, Type(dtype)});
    }
  };
  return on_demand(run, node, node.input_count());
}

template <Operation kOperation>
Kernel variadic(Device& device, const Node& node) {
  return variadic_kernel(device, node, kOperation);
}

// Before version 11, the bounds are attributes.
Kernel clip_to_attributes(Device& device, const Node& node) {
  return map_kernel(
      device, node, Operation::kConvert,
      {Activation::kClip, node.real("min", -infinity()), node.real("max", infinity())});
}

Kernel clip(Device& device, const Node& node) {
  const auto run = [steps = Primitives(device)](const Call& call) {
    const Shape shape = call.shape(0);
    const Site site(call, kMaxOperands, call.dtype(0), shape);
    const auto bound = [&](size_t index, const char* name) -> SpkTensor {
      if (element_count(call.shape(index)) != 1) {
        refuse(name, " must be one number, not ", call.shape(index));
      }
      return {call.dtype(index), 0, nullptr, site.input(index).data};
    };
    // Without a bound, an element stands for its own.
    const SpkTensor x = site.input(0), low = call.has_input(1) ? bound(1, "min") : x;
    const Operands operands{x, low, call.has_input(2) ? bound(2, "max") : kAbsentTensor};
    steps.map(site.is_host(), call.has_input(2) ? Operation::kClip : Operation::kMaximum, {},
              operands, shape, {site.output(0, shape), Type(x.dtype)});
  };
  return on_demand(run, node, kMaxOperands);
}

bool has_computed_output(const Node& node) { return dtype_set(node.output(0).dtype) & kComputed; }
bool has_computed_exponent(const Node& node) { return dtype_set(node.input(1).dtype) & kComputed; }

}  // namespace

Operators elementwise_operators() {
  using Op = Operation;
  return {
      {{"Abs", 6, 13, "T -> T", kComputedNumbers}, mapped<Op::kAbsolute>},
      {{"Add", 7, 14, "T T -> T", kComputedNumbers}, mapped<Op::kAdd>},
      {{"And", 7, 7, "T T -> T", kBool}, mapped<Op::kAnd>},
      {{"Cast", 6, 28, "T -> *", kComputed}, cast, has_computed_output},
      {{"Ceil", 6, 13, "T -> T", kReals}, mapped<Op::kCeil>},
      {{"Clip", 6, 6, "T -> T", kReals}, clip_to_attributes},
      {{"Clip", 11, 13, "T T? T? -> T", kComputedNumbers}, clip},
      {{"Div", 7, 14, "T T -> T", kReals}, mapped<Op::kDivide>},
      {{"Div", 7, 14, "T T -> T", kComputedNumbers & ~kReals}, integer_division},
      {{"Equal", 7, 19, "T T -> b", kComputed}, mapped<Op::kEqual>},
      {{"Erf", 9, 13, "T -> T", kReals}, activation},
      {{"Exp", 6, 13, "T -> T", kReals}, activation},
      {{"Floor", 6, 13, "T -> T", kReals}, mapped<Op::kFloor>},
      {{"Gelu", 20, 20, "T -> T", kReals}, activation},
      {{"Greater", 7, 13, "T T -> b", kComputedNumbers}, mapped<Op::kGreater>},
      {{"GreaterOrEqual", 12, 16, "T T -> b", kComputedNumbers}, mapped<Op::kGreaterOrEqual>},
      {{"HardSigmoid", 6, 22, "T -> T", kReals}, activation},
      {{"HardSwish", 14, 22, "T -> T", kReals}, activation},
      {{"IsNaN", 9, 20, "T -> b", kReals}, mapped<Op::kIsNan>},
      {{"LeakyRelu", 6, 16, "T -> T", kReals}, activation},
      {{"Less", 7, 13, "T T -> b", kComputedNumbers}, mapped<Op::kLess>},
      {{"LessOrEqual", 12, 16, "T T -> b", kComputedNumbers}, mapped<Op::kLessOrEqual>},
      {{"Log", 6, 13, "T -> T", kReals}, mapped<Op::kLogarithm>},
      {{"Max", 6, 13, "T+ -> T", kComputedNumbers}, variadic<Op::kMaximum>},
      {{"Min", 6, 13, "T+ -> T", kComputedNumbers}, variadic<Op::kMinimum>},
      {{"Mul", 7, 14, "T T -> T", kComputedNumbers}, mapped<Op::kMultiply>},
      {{"Neg", 6, 13, "T -> T", kSignedNumbers}, mapped<Op::kNegate>},
      {{"Not", 1, 1, "T -> T", kBool}, mapped<Op::kNot>},
      {{"Or", 7, 7, "T T -> T", kBool}, mapped<Op::kOr>},
      {{"Pow", 7, 15, "T n -> T", kReals}, mapped<Op::kPower>, has_computed_exponent},
      {{"PRelu", 7, 16, "T T -> T", kSignedNumbers}, mapped<Op::kLeak>},
      {{"Reciprocal", 6, 13, "T -> T", kReals}, mapped<Op::kReciprocal>},
      {{"Relu", 1, 14, "T -> T", kReals}, activation},
      {{"Sigmoid", 6, 13, "T -> T", kReals}, activation},
      {{"Sqrt", 6, 13, "T -> T", kReals}, mapped<Op::kRoot>},
      {{"Sub", 7, 14, "T T -> T", kComputedNumbers}, mapped<Op::kSubtract>},
      {{"Sum", 6, 13, "T+ -> T", kReals}, variadic<Op::kAdd>},
      {{"Swish", 24, 24, "T -> T", kReals}, activation},
      {{"Tanh", 6, 13, "T -> T", kReals}, activation},
      {{"Where", 9, 16, "b T T -> T", kComputed}, mapped<Op::kSelect>},
      {{"Xor", 7, 7, "T T -> T", kBool}, mapped<Op::kXor>},
  };
}

}  // namespace spokert::gpu

#include "providers/cpu/epilogue.h"

#include <limits>

#include "common/text.h"
#include "providers/cpu/combine.h"

namespace spokert::cpu {
namespace {

using simd::Activation;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Named {
  const char* name;
  Activation defaults;
};

constexpr Named kActivations[] = {
    {"", {Activation::kNone, 0, 0}},
    {"Relu", {Activation::kClip, 0, kInfinity}},
    {"Clip", {Activation::kClip, -kInfinity, kInfinity}},
    {"LeakyRelu", {Activation::kLeakyRelu, 0.01f, 0}},
    {"Sigmoid", {Activation::kSigmoid, 0, 0}},
    {"Tanh", {Activation::kTanh, 0, 0}},
    {"Gelu", {Activation::kGelu, 0, 0}},
    {"GeluTanh", {Activation::kGeluTanh, 0, 0}},
    {"HardSigmoid", {Activation::kHardSigmoid, 0.2f, 0.5f}},
    {"HardSwish", {Activation::kHardSwish, 0, 0}},
    {"Swish", {Activation::kSwish, 1, 0}},
    {"Erf", {Activation::kErf, 0, 0}},
    {"Exp", {Activation::kExp, 0, 0}},
};

Activation read(const std::string& name, const Node& node, const char* alpha, const char* beta) {
  for (const auto& [known, defaults] : kActivations) {
    if (name != known) continue;
    return {defaults.kind, node.real(alpha, defaults.alpha), node.real(beta, defaults.beta)};
  }
  refuse("there is no activation ", quote(name));
}

}  // namespace

Activation fused_activation(const Node& node) {
  return read(node.text("activation", ""), node, "activation_alpha", "activation_beta");
}

Activation own_activation(const Node& node) {
  const bool approximate = node.choice("approximate", {"none", "tanh"}) == 1;
  return read(std::string(node.op_type()) + (approximate ? "Tanh" : ""), node, "alpha", "beta");
}

void compute_output(const Device& device, const Call& call, const Shape& shape,
                    const Activation& activation,
                    const std::function<void(const simd::Epilogue&, float*)>& compute) {
  if (call.has_input(2) && call.shape(2) != Shape{shape.back()}) {
    refuse("the bias has shape ", call.shape(2), ", but the result has ", shape);
  }
  const float *bias = call.input<float>(2), *residual = call.input<float>(3);
  if (!call.has_input(3) || call.shape(3) == shape) {
    if (float* y = call.output<float>(0, shape)) compute({bias, residual, activation}, y);
    return;
  }
  const ops::Broadcast walk = ops::broadcast(shape, call.shape(3));
  float* y = call.output<float>(0, walk.shape);
  if (!y) return;
  float* sums = walk.shape == shape ? y : call.scratch<float>(shape);
  compute({bias, nullptr, {}}, sums);
  combine(walk, sums, residual, y, std::plus<>());
  device.simd.activate(activation, y, walk.count, y);
}

void finish_rows(const Device& device, const simd::Epilogue& epilogue, int64_t rows,
                 int64_t columns, float* y) {
  const auto add = [columns](const float* term, float* row) {
    for (int64_t i = 0; term && i < columns; ++i) row[i] += term[i];
  };
  for (int64_t row = 0; row < rows; ++row) {
    add(epilogue.bias, y + row * columns);
    add(advanced(epilogue, 0, row * columns).residual, y + row * columns);
  }
  device.simd.activate(epilogue.activation, y, rows * columns, y);
}

}  // namespace spokert::cpu

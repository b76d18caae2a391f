#include "ops/layers.h"

#include <algorithm>
#include <limits>

#include "common/text.h"

namespace spokert::ops {
namespace {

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

void check_bias(const Call& call, const Shape& sums) {
  if (call.has_input(2) && call.shape(2) != Shape{sums.back()}) {
    refuse("the bias has shape ", call.shape(2), ", but the result has ", sums);
  }
}

Filter read_filter(const Shape& weights, int64_t groups) {
  if (weights.size() < 3 || groups < 1 || groups > std::max<int64_t>(weights[0], 1) ||
      weights[0] % groups != 0) {
    refuse("weights of shape ", weights, " are not those of a convolution in ", groups, " groups");
  }
  return {groups, weights[0], weights[1], element_count(kernel_of(weights))};
}

void check_channels(const Call& call, int64_t expected) {
  if (call.shape(0).back() != expected) {
    refuse("the input has ", call.shape(0).back(), " channels, but weights of shape ",
           call.shape(1), " take ", expected);
  }
}

Linear resolve_linear(const Call& call, bool transposed) {
  Shape shape = call.shape(0);
  const Shape b = call.shape(1);
  if (shape.empty() || b.size() != 2 || shape.back() != b[transposed]) {
    refuse("cannot multiply ", shape, " by ", b, ": the inner dimensions differ");
  }
  const int64_t rows = element_count({shape.begin(), shape.end() - 1});
  shape.back() = b[!transposed];
  return {std::move(shape), rows, b[transposed], b[!transposed]};
}

}  // namespace spokert::ops

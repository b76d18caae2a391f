// Softmax, LogSoftmax, LayerNormalization and RMSNormalization.
#include <algorithm>
#include <cmath>

#include "ops/softmax.h"
#include "providers/cpu/combine.h"
#include "providers/cpu/device.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {
namespace {

constexpr int64_t kCostOfElement = 4;

// `normalise` takes a contiguous line. Lines along another axis are gathered, several at a time so
// that a cache line is read once.
template <typename T>
Kernel along_axis(Device& device, const Node& node, void (*normalise)(const T*, int64_t, T*)) {
  return [&device, normalise, op = ops::SoftmaxOp(node)](const Call& call) {
    constexpr int64_t kTogether = 16;
    const ops::Reduction lines = op.resolve(call.shape(0));
    const int64_t length = lines.length, inner = lines.inner;
    const T* x = call.input<T>(0);
    T* y = call.output<T>(0, call.shape(0));
    if (!y) return;
    const auto contiguous = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) normalise(x + i * length, length, y + i * length);
    };
    const auto gathered = [&](int64_t begin, int64_t end) {
      std::vector<T> rows(std::min(kTogether, inner) * length);
      for (int64_t count; begin < end; begin += count) {
        count = std::min({kTogether, end - begin, inner - begin % inner});
        const int64_t start = begin / inner * length * inner + begin % inner;
        for (int64_t k = 0; k < length; ++k) {
          for (int64_t i = 0; i < count; ++i) rows[i * length + k] = x[start + k * inner + i];
        }
        for (int64_t i = 0; i < count; ++i) normalise(&rows[i * length], length, &rows[i * length]);
        for (int64_t k = 0; k < length; ++k) {
          for (int64_t i = 0; i < count; ++i) y[start + k * inner + i] = rows[i * length + k];
        }
      }
    };
    using Body = ThreadPool::Body;
    device.pool.for_ranges(lines.outer * inner, length * kCostOfElement,
                           inner == 1 ? Body(contiguous) : Body(gathered));
  };
}

template <bool kLogarithm>
void softmax_of_doubles(const double* x, int64_t count, double* y) {
  const double* peak = std::max_element(x, x + count);
  const double largest = *peak;
  double rest = 0;  // without the peak's 1, which would round away much smaller powers
  for (int64_t i = 0; i < count; ++i) rest += std::exp(x[i] - largest) - (x + i == peak);
  const double sum = 1 + rest, log_sum = std::log1p(rest);
  for (int64_t i = 0; i < count; ++i) {
    y[i] = kLogarithm ? x[i] - largest - log_sum : std::exp(x[i] - largest) / sum;
  }
}

template <bool kLogarithm>
Kernel softmax(Device& device, const Node& node) {
  if (node.input(0).dtype == SPK_FLOAT64) {
    return along_axis(device, node, softmax_of_doubles<kLogarithm>);
  }
  return along_axis(device, node, kLogarithm ? device.simd.log_softmax : device.simd.softmax);
}

// Whether an input is left out or has one element for each of a row's, as it nearly always does.
bool spans_row(const Call& call, size_t input, const Shape& row) {
  return !call.has_input(input) || call.shape(input) == row;
}

template <typename Function>
void apply_broadcast(const Call& call, size_t input, float* y, Function function) {
  if (!call.has_input(input)) return;
  const ops::Broadcast walk = ops::broadcast(call.shape(0), call.shape(input));
  if (walk.shape != call.shape(0)) {
    refuse("shape ", call.shape(input), " does not broadcast to ", call.shape(0));
  }
  combine(walk, y, call.input<float>(input), y, function);
}

Kernel layer_normalization(Device& device, const Node& node) {
  return [&device, node, axis = node.integer("axis", -1),
          epsilon = node.real("epsilon", 1e-5f)](const Call& call) {
    Shape reduced = call.shape(0);
    const auto first = reduced.begin() + axis_of(axis, reduced);
    const Shape row(first, reduced.end());
    std::fill(first, reduced.end(), 1);
    const int64_t length = element_count(row);
    const float* x = call.input<float>(0);
    float* y = call.output<float>(0, call.shape(0));
    float* means = node.has_output(1) ? call.output<float>(1, reduced) : nullptr;
    float* inverses = node.has_output(2) ? call.output<float>(2, reduced) : nullptr;
    if (!y && !means && !inverses) return;
    const bool fused = spans_row(call, 1, row) && spans_row(call, 2, row);
    const float* scale = fused ? call.input<float>(1) : nullptr;
    const float* bias = fused ? call.input<float>(2) : nullptr;
    const auto normalise = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto moments =
            device.simd.normalize(x + i * length, length, epsilon, scale, bias, y + i * length);
        if (means) means[i] = moments.mean;
        if (inverses) inverses[i] = moments.inverse_deviation;
      }
    };
    device.pool.for_ranges(element_count(reduced), length * 2, normalise);
    if (fused) return;
    apply_broadcast(call, 1, y, std::multiplies<>());
    apply_broadcast(call, 2, y, std::plus<>());
  };
}

Kernel rms_normalization(Device& device, const Node& node) {
  return [&device, axis = node.integer("axis", -1),
          epsilon = node.real("epsilon", 1e-5f)](const Call& call) {
    const Shape shape = call.shape(0), row(shape.begin() + axis_of(axis, shape), shape.end());
    const float* x = call.input<float>(0);
    float* y = call.output<float>(0, shape);
    if (!y) return;
    const int64_t length = element_count(row);
    const float* scale = spans_row(call, 1, row) ? call.input<float>(1) : nullptr;
    const auto normalise = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        device.simd.normalize_rms(x + i * length, length, epsilon, scale, y + i * length);
      }
    };
    device.pool.for_ranges(element_count(shape) / length, length * 2, normalise);
    if (!scale) apply_broadcast(call, 1, y, std::multiplies<>());
  };
}

}  // namespace

Operators normalization_operators() {
  return {
      {{"Softmax", 1, 13, "T -> T", kFloat32 | kFloat64}, softmax<false>},
      {{"LogSoftmax", 1, 13, "T -> T", kFloat32 | kFloat64}, softmax<true>},
      {{"LayerNormalization", 17, 17, "T T T? -> T T? T?", kFloat32}, layer_normalization},
      {{"RMSNormalization", 23, 23, "T T -> T", kFloat32}, rms_normalization},
  };
}

}  // namespace spokert::cpu

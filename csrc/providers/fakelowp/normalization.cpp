// BatchNormalization, LayerNormalization and Softmax.
#include <tuple>

#include "ops/extents.h"
#include "ops/softmax.h"
#include "providers/fakelowp/operators.h"

namespace spokert::fakelowp {
namespace {

Number epsilon_of(const Node& node) { return Number(node.real("epsilon", 1e-5f)); }

bool is_inference(const Node& node) {
  return has_no_float64(node) && node.flag("spatial", true) && !node.flag("training_mode");
}

Numbers per_channel(const Call& call, size_t input, int64_t channels) {
  if (call.shape(input) != Shape{channels}) {
    refuse("input ", input, " has shape ", call.shape(input), ", but must have ", Shape{channels});
  }
  return load_numbers(call, input);
}

Kernel batch_normalization(Device&, const Node& node) {
  return [epsilon = epsilon_of(node)](const Call& call) {
    const Numbers y = load_numbers(call, 0);
    const size_t rank = y.shape.size();
    if (rank == 0) refuse("the input is a scalar");
    const int64_t channels = rank > 1 ? y.shape[1] : 1;
    const int64_t inner = rank > 2 ? ops::count_between(y.shape, 2, rank) : 1;
    const Numbers scale = per_channel(call, 1, channels), bias = per_channel(call, 2, channels);
    const Numbers mean = per_channel(call, 3, channels), variance = per_channel(call, 4, channels);
    for (int64_t first = 0; first < y.count; first += inner) {
      const int64_t c = first / inner % channels;
      const Number factor = scale[c] / square_root(variance[c] + epsilon);
      for (int64_t i = first; i < first + inner; ++i) y[i] = (y[i] - mean[c]) * factor + bias[c];
    }
    store(call, 0, call.dtype(0), y);
  };
}

// Returns the mean and the inverse of the standard deviation.
std::pair<Number, Number> standardize(Number* row, int64_t length, Number epsilon) {
  const Number mean = average(sum_of(length, [&](int64_t k) { return row[k]; }), length);
  for (int64_t k = 0; k < length; ++k) row[k] = row[k] - mean;
  const Number squares = sum_of(length, [&](int64_t k) { return row[k] * row[k]; });
  const Number inverse = reciprocal(square_root(average(squares, length) + epsilon));
  for (int64_t k = 0; k < length; ++k) row[k] = row[k] * inverse;
  return {mean, inverse};
}

void scale_and_shift(const Call& call, const Numbers& y) {
  const Numbers scale = expand(call, load_numbers(call, 1), y.shape);
  for (int64_t i = 0; i < y.count; ++i) y[i] = y[i] * scale[i];
  if (!call.has_input(2)) return;
  const Numbers bias = expand(call, load_numbers(call, 2), y.shape);
  for (int64_t i = 0; i < y.count; ++i) y[i] = y[i] + bias[i];
}

Kernel layer_normalization(Device&, const Node& node) {
  return [node, axis = node.integer("axis", -1), epsilon = epsilon_of(node)](const Call& call) {
    const Numbers y = load_numbers(call, 0);
    Shape reduced = y.shape;
    const size_t first = axis_of(axis, reduced);
    const int64_t length = ops::count_between(reduced, first, reduced.size());
    std::fill(reduced.begin() + first, reduced.end(), 1);
    const Numbers means(call, reduced), inverses(call, reduced);
    for (int64_t i = 0; i < means.count; ++i) {
      std::tie(means[i], inverses[i]) = standardize(y.data + i * length, length, epsilon);
    }
    scale_and_shift(call, y);
    store(call, 0, call.dtype(0), y);
    if (node.has_output(1)) store(call, 1, SPK_FLOAT32, means);
    if (node.has_output(2)) store(call, 2, SPK_FLOAT32, inverses);
  };
}

void softmax_line(Number* line, int64_t length, int64_t step) {
  const auto at = [&](int64_t k) -> Number& { return line[k * step]; };
  Number peak = at(0);
  for (int64_t k = 1; k < length; ++k) peak = larger(peak, at(k));
  for (int64_t k = 0; k < length; ++k) at(k) = exponential(at(k) - peak);
  const Number sum = sum_of(length, at);
  for (int64_t k = 0; k < length; ++k) at(k) = at(k) / sum;
}

Kernel softmax(Device&, const Node& node) {
  return [op = ops::SoftmaxOp(node)](const Call& call) {
    const Numbers y = load_numbers(call, 0);
    const auto [outer, length, inner] = op.resolve(y.shape);
    for (int64_t line = 0; y.count > 0 && line < outer * inner; ++line) {
      softmax_line(&y[line / inner * length * inner + line % inner], length, inner);
    }
    store(call, 0, call.dtype(0), y);
  };
}

}  // namespace

Operators normalization_operators() {
  return {
      {{"BatchNormalization", 7, 15, "T r r r r -> T", kReals}, batch_normalization, is_inference},
      {{"LayerNormalization", 17, 17, "T T T? -> T f? f?", kReals}, layer_normalization},
      {{"Softmax", 1, 13, "T -> T", kReals}, softmax},
  };
}

}  // namespace spokert::fakelowp

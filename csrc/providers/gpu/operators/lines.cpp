// Reductions, Softmax and LayerNormalization.
#include <algorithm>

#include "ops/extents.h"
#include "ops/reduce.h"
#include "ops/softmax.h"
#include "providers/gpu/launch.h"
#include "providers/gpu/operators.h"

namespace spokert::gpu {
namespace {

Walk walk_of(const ops::AxisGroup& group) {
  Walk walk{};
  add_axis(walk, {group.innermost.extent, {group.innermost.stride}});
  for (const auto& [extent, stride] : group.outer) add_axis(walk, {extent, {stride}});
  return walk;
}

Lines lines_of(const ops::ReduceLayout& layout) {
  constexpr int64_t kElementsOfThread = 4, kLinesSideBySide = 32;
  const bool side_by_side = layout.reduced.innermost.stride != 1;
  // Where lines lie side by side, a block takes enough of them to use what each read brings.
  const int64_t teams = side_by_side ? std::min(layout.kept.count(), kLinesSideBySide) : 1;
  int size = 1;
  while (2 * size * teams <= kBlockSize && size * kElementsOfThread < layout.reduced.count())
    size *= 2;
  return {walk_of(layout.kept), walk_of(layout.reduced), size,
          side_by_side ? kBlockSize / size : 1};
}

Grid grid_of(const Lines& lines) { return grid_for(lines.starts.count * lines.team_size); }

Output output_like_input(const Call& call, const Shape& shape) {
  return {call.output(0, shape), Type(call.dtype(0))};
}

Kernel reduce_kernel(Device& device, const Node& node, Reduction reduction) {
  const auto run = [launch = SPK_LAUNCHER(device, spk_reduce), op = ops::ReduceOp(node),
                    reduction](const Call& call) {
    const ops::ReduceLayout layout = op.resolve(call);
    const Output y = output_like_input(call, layout.shape);
    if (!y.data) return;
    const Lines lines = lines_of(layout);
    launch(grid_of(lines), lines, reduction, input_of(call.tensor(0)), y);
  };
  return Kernel(run).using_input(1, SPK_USE_HOST_DATA);
}

template <Reduction kReduction>
Kernel reduce(Device& device, const Node& node) {
  return reduce_kernel(device, node, kReduction);
}

Kernel softmax(Device& device, const Node& node) {
  return [launch = SPK_LAUNCHER(device, spk_softmax), op = ops::SoftmaxOp(node),
          logarithm = node.op_type() == "LogSoftmax"](const Call& call) {
    const auto [outer, length, inner] = op.resolve(call.shape(0));
    const Output y = output_like_input(call, call.shape(0));
    if (!y.data) return;
    const Lines lines = lines_of(ops::reduce_layout({outer, length, inner}, {1}, true));
    launch(grid_of(lines), lines, logarithm, input_of(call.tensor(0)), y);
  };
}

Kernel layer_normalization(Device& device, const Node& node) {
  return [launch = SPK_LAUNCHER(device, spk_normalize), node, axis = node.integer("axis", -1),
          epsilon = node.real("epsilon", 1e-5f)](const Call& call) {
    const Shape shape = call.shape(0);
    const SpkTensor operands[] = {call.tensor(1), call.tensor(2), call.tensor(0)};
    if (ops::broadcast_shape(operands, 3) != shape) {
      refuse("a scale of shape ", call.shape(1), " and a bias of shape ", call.shape(2),
             " do not both broadcast to ", shape);
    }
    const Shape axes =
        ops::extents_between(ops::iota(shape.size()), axis_of(axis, shape), shape.size());
    const ops::ReduceLayout layout = ops::reduce_layout(shape, axes, true);
    const auto statistic = [&](size_t index) -> Output {
      return {node.has_output(index) ? call.output(index, layout.shape) : nullptr,
              Type(node.output(index).dtype)};
    };
    const Output y = output_like_input(call, shape), means = statistic(1), inverses = statistic(2);
    if (!y.data && !means.data && !inverses.data) return;
    const Lines lines = lines_of(layout);
    launch(grid_of(lines), lines, walk_over(shape, operands, 2), epsilon, input_of(call.tensor(0)),
           input_of(call.tensor(1)), input_of(call.tensor(2)), y, means, inverses);
  };
}

}  // namespace

Operators line_operators() {
  constexpr const char* kPattern = "T l? -> T";
  return {
      {{"LayerNormalization", 17, 17, "T T T? -> T f? f?", kReals}, layer_normalization},
      {{"LogSoftmax", 1, 13, "T -> T", kReals}, softmax},
      {{"ReduceL2", 1, 18, kPattern, kReals}, reduce<Reduction::kNorm>},
      {{"ReduceMax", 1, 20, kPattern, kReals}, reduce<Reduction::kMaximum>},
      {{"ReduceMean", 1, 18, kPattern, kReals}, reduce<Reduction::kMean>},
      {{"ReduceMin", 1, 20, kPattern, kReals}, reduce<Reduction::kMinimum>},
      {{"ReduceSum", 1, 13, kPattern, kReals}, reduce<Reduction::kSum>},
      {{"ReduceSumSquare", 1, 18, kPattern, kReals}, reduce<Reduction::kSumOfSquares>},
      {{"Softmax", 1, 13, "T -> T", kReals}, softmax},
  };
}

}  // namespace spokert::gpu

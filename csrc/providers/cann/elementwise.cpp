// Arithmetic, Relu and Cast.
#include "providers/cann/operators.h"

namespace spokert::cann {
namespace {

constexpr char kAdd[] = "Add", kSub[] = "Sub", kMul[] = "Mul", kRealDiv[] = "RealDiv";

// Combines the inputs from left to right.
template <const char* kType>
Kernel folded(Device& device, const Node&) {
  return [&device](const Call& call) {
    Tensor total = Tensor::input(call, 0);
    if (call.input_count() == 1) return call.share(0, 0, total.shape);
    for (size_t i = 1; i < call.input_count(); ++i) {
      const Tensor next = Tensor::input(call, i);
      const Shape shape = ops::broadcast(total.shape, next.shape).shape;
      const bool is_last = i + 1 == call.input_count();
      const Tensor y = is_last ? Tensor::output(call, shape) : Tensor::scratch(call, shape);
      combine(device, kType, total, next, y);
      total = y;
    }
  };
}

Kernel relu(Device& device, const Node&) {
  return [&device](const Call& call) {
    const Tensor x = Tensor::input(call, 0), y = Tensor::output(call, x.shape);
    if (!y.empty()) launch(device, "Relu", {x.flat()}, y.flat());
  };
}

bool casts_to_float(const Node& node) { return dtype_set(node.output(0).dtype) & kNpuFloats; }

Kernel cast(Device& device, const Node& node) {
  return [&device, dtype = node.output(0).dtype](const Call& call) {
    const Tensor x = Tensor::input(call, 0);
    if (x.dtype == dtype) return call.share(0, 0, x.shape);
    const Tensor y{dtype, x.shape, call.output(0, x.shape)};
    if (!y.empty()) convert(device, x, y);
  };
}

}  // namespace

MergedShapes::MergedShapes(const ops::Broadcast& broadcast) {
  for (auto axis = broadcast.axes.rbegin(); axis != broadcast.axes.rend(); ++axis) {
    a.push_back(axis->a_stride ? axis->extent : 1);
    b.push_back(axis->b_stride ? axis->extent : 1);
    y.push_back(axis->extent);
  }
}

void combine(Device& device, const char* type, const Tensor& a, const Tensor& b, const Tensor& y,
             const std::vector<Attribute>& attributes) {
  if (y.empty()) return;
  const MergedShapes merged(ops::broadcast(a.shape, b.shape));
  if (merged.y.size() > kMaxRank) {
    refuse("the broadcast to ", y.shape, " has more than ACL's ", kMaxRank, " separate axes");
  }
  launch(device, type, {a.as(merged.a), b.as(merged.b)}, y.as(merged.y), attributes);
}

void convert(Device& device, const Tensor& x, const Tensor& y) {
  const auto target = static_cast<int64_t>(acl_type(y.dtype));
  launch(device, "Cast", {x.flat()}, y.flat(), {{"dst_type", target}});
}

Operators elementwise_operators() {
  constexpr auto kBroadcastable = has_ranks_up_to<kMaxRank>;
  return {
      {{"Add", 7, 14, "T T -> T", kNpuFloats}, folded<kAdd>, kBroadcastable},
      {{"Cast", 6, 28, "T -> r", kNpuFloats}, cast, casts_to_float},
      {{"Div", 7, 14, "T T -> T", kNpuFloats}, folded<kRealDiv>, kBroadcastable},
      {{"Mul", 7, 14, "T T -> T", kNpuFloats}, folded<kMul>, kBroadcastable},
      {{"Relu", 6, 14, "T -> T", kNpuFloats}, relu},
      {{"Sub", 7, 14, "T T -> T", kNpuFloats}, folded<kSub>, kBroadcastable},
      {{"Sum", 6, 13, "T+ -> T", kNpuFloats}, folded<kAdd>, kBroadcastable},
  };
}

}  // namespace spokert::cann

// BatchNormalization, Softmax and means.
#include <map>

#include "ops/reduce.h"
#include "ops/softmax.h"
#include "providers/cann/operators.h"

namespace spokert::cann {
namespace {

bool is_plain_inference(const Node& node) {
  for (size_t i = 1; i < node.input_count(); ++i) {
    if (!(dtype_set(node.input(i).dtype) & kNpuFloats)) return false;
  }
  return node.flag("spatial", true) && !node.flag("training_mode");
}

// BNInfer takes its parameters in float32, whatever the type of the image.
Tensor widened(Device& device, const Call& call, const Tensor& parameter) {
  if (parameter.dtype == SPK_FLOAT32) return parameter;
  const Tensor wide = Tensor::scratch(call, parameter.shape, SPK_FLOAT32);
  convert(device, parameter, wide);
  return wide;
}

// Any rank as ACL's [N, C, H, W]. A vector has one channel.
Shape as_four_axes(const Shape& shape) {
  if (shape.empty()) refuse("the input is a scalar");
  if (shape.size() < 3) return {shape[0], shape.size() == 2 ? shape[1] : 1, 1, 1};
  return {shape[0], shape[1], element_count({shape.begin() + 2, shape.end() - 1}), shape.back()};
}

Kernel batch_normalization(Device& device, const Node& node) {
  return [&device, epsilon = node.real("epsilon", 1e-5f)](const Call& call) {
    const Shape image = as_four_axes(call.shape(0)), channels{image[1]};
    for (size_t i = 1; i < call.input_count(); ++i) {
      if (call.shape(i) == channels) continue;
      refuse("input ", i, " has shape ", call.shape(i), ", but must have ", channels);
    }
    const Tensor y = Tensor::output(call, call.shape(0));
    if (y.empty()) return;
    std::vector<Tensor> inputs{Tensor::input(call, 0).as(image, Format::kNchw)};
    for (size_t i = 1; i < call.input_count(); ++i) {
      inputs.push_back(widened(device, call, Tensor::input(call, i)).as(channels, Format::kNchw));
    }
    launch(device, "BNInfer", inputs, y.as(image, Format::kNchw), {{"epsilon", epsilon}});
  };
}

Kernel softmax(Device& device, const Node& node) {
  return [&device, op = ops::SoftmaxOp(node)](const Call& call) {
    const Tensor x = Tensor::input(call, 0);
    const auto [outer, length, inner] = op.resolve(x.shape);
    const Tensor y = Tensor::output(call, x.shape);
    if (y.empty()) return;
    const Shape lines = inner == 1 ? Shape{outer, length} : Shape{outer, length, inner};
    launch(device, "SoftmaxV2", {x.as(lines)}, y.as(lines), {{"axes", Shape{1}}});
  };
}

// The input of a reduction with neighbouring axes merged.
struct MergedReduction {
  explicit MergedReduction(const ops::ReduceLayout& layout) {
    std::map<int64_t, std::pair<int64_t, bool>, std::greater<>> by_stride;
    for (const ops::AxisGroup* group : {&layout.kept, &layout.reduced}) {
      std::vector<ops::AxisGroup::Axis> members = group->outer;
      members.push_back(group->innermost);
      for (const auto& [extent, stride] : members) {
        if (extent > 1) by_stride[stride] = {extent, group == &layout.reduced};
      }
    }
    for (const auto& [stride, axis] : by_stride) {
      const auto [extent, is_reduced] = axis;
      if (is_reduced) axes.push_back(static_cast<int64_t>(x.size()));
      x.push_back(extent);
      y.push_back(is_reduced ? 1 : extent);
    }
  }

  Shape x, y, axes;
};

void average(Device& device, const Call& call, const ops::ReduceLayout& layout) {
  const Tensor x = Tensor::input(call, 0);
  if (x.count() == element_count(layout.shape)) return call.share(0, 0, layout.shape);
  const Tensor y = Tensor::output(call, layout.shape);
  if (x.empty()) return fill_with_nans(device, y);
  const MergedReduction merged(layout);
  if (merged.x.size() > kMaxRank) {
    refuse("a mean over ", x.shape, " has more than ACL's ", kMaxRank, " separate axes");
  }
  launch(device, "ReduceMeanD", {x.as(merged.x)}, y.as(merged.y),
         {{"axes", merged.axes}, {"keep_dims", true}});
}

Kernel reduce_mean(Device& device, const Node& node) {
  const auto body = [&device, op = ops::ReduceOp(node)](const Call& call) {
    average(device, call, op.resolve(call));
  };
  return Kernel(body).using_input(1, SPK_USE_HOST_DATA);
}

// Not AvgPoolV2, whose window is limited to 255 elements.
Kernel global_average_pool(Device& device, const Node&) {
  return [&device](const Call& call) {
    const Shape shape = call.shape(0);
    Shape spatial;
    for (size_t axis = 2; axis < shape.size(); ++axis) spatial.push_back(axis);
    average(device, call, ops::reduce_layout(shape, spatial, true));
  };
}

}  // namespace

Operators normalization_operators() {
  return {
      {{"BatchNormalization", 7, 15, "T r r r r -> T", kNpuFloats},
       batch_normalization,
       is_plain_inference},
      {{"GlobalAveragePool", 1, 22, "T -> T", kNpuFloats}, global_average_pool},
      {{"ReduceMean", 1, 18, "T l? -> T", kNpuFloats}, reduce_mean, has_ranks_up_to<kMaxRank>},
      {{"Softmax", 1, 13, "T -> T", kNpuFloats}, softmax},
  };
}

}  // namespace spokert::cann

#include "operators.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace preprocess {
namespace {

using spk::attribute;
using spk::attribute_list;
using std::to_string;

[[noreturn]] void refuse(const std::string& attribute, const std::string& problem) {
  throw spk::Error(SPK_INVALID_ARGUMENT, "attribute '" + attribute + "' " + problem);
}

size_t axis_of(const char* attribute, int64_t axis, const Shape& shape) {
  const auto rank = static_cast<int64_t>(shape.size());
  if (axis < -rank || axis >= rank) {
    refuse(attribute, "has " + to_string(axis) + ", but the input has rank " + to_string(rank));
  }
  return axis < 0 ? axis + rank : axis;
}

std::vector<size_t> distinct_axes(const Shape& given, const Shape& shape) {
  std::vector<size_t> axes;
  for (const int64_t each : given) {
    const size_t axis = axis_of("axes", each, shape);
    if (std::count(axes.begin(), axes.end(), axis)) {
      refuse("axes", "has axis " + to_string(axis) + " twice");
    }
    axes.push_back(axis);
  }
  return axes;
}

int64_t product(const Shape& shape, size_t first, size_t last) {
  return std::accumulate(shape.begin() + first, shape.begin() + last, int64_t{1},
                         std::multiplies<>());
}

int64_t stride_of(const Shape& shape, size_t axis) {
  return product(shape, axis + 1, shape.size());
}

// Over a box of these extents, in a tensor of this shape. Neighbouring axes share a loop.
Walk walk_over(const Shape& extents, const Shape& shape) {
  Walk walk;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t extent = extents[axis], stride = stride_of(shape, axis);
    if (extent == 1) continue;
    if (walk.count > 1 && walk.strides[walk.loops - 1] != extent * stride) {
      if (walk.loops == Walk::kMostLoops) refuse("axes", "splits the input into too many parts");
      walk.extents[walk.loops++] = 1;
    }
    walk.extents[walk.loops - 1] *= extent;
    walk.strides[walk.loops - 1] = stride;
    walk.count *= extent;
  }
  return walk;
}

Patch patch_of(const Shape& corner, const Shape& extents, const Shape& shape, float value) {
  int64_t start = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) start += corner[axis] * stride_of(shape, axis);
  return {start, walk_over(extents, shape), value};
}

std::vector<float> finite_list(const SpkNode& node, const char* name) {
  const auto values = attribute_list<float>(node, name);
  for (const float value : values) {
    if (!std::isfinite(value)) refuse(name, "must be finite");
  }
  return values;
}

bool flag(const SpkNode& node, const char* name) { return attribute<int64_t>(node, name) != 0; }

}  // namespace

int64_t element_count(const Shape& shape) { return product(shape, 0, shape.size()); }

Normalize::Normalize(const SpkNode& node)
    : axes_(attribute_list<int64_t>(node, "axes")),
      ddof_(attribute<int64_t>(node, "ddof")),
      epsilon_(attribute<float>(node, "epsilon")),
      scale_(attribute<float>(node, "scale")),
      shift_(attribute<float>(node, "shift")) {
  if (ddof_ < 0) refuse("ddof", "must not be negative");
  if (!(epsilon_ >= 0)) refuse("epsilon", "must be zero or more");
}

Shape Normalize::output_shape(const Shape& input) const {
  distinct_axes(axes_, input);
  return input;
}

Normalization Normalize::plan(const Shape& input) const {
  Shape kept = input, reduced(input.size(), 1);
  if (axes_.empty()) std::swap(kept, reduced);
  for (const size_t axis : distinct_axes(axes_, input)) std::swap(kept[axis], reduced[axis]);
  const Walk members = walk_over(reduced, input);
  const auto freedom = static_cast<double>(members.count - ddof_);
  return {walk_over(kept, input), members, freedom, epsilon_, scale_, shift_};
}

Erase::Erase(const SpkNode& node)
    : anchor_(finite_list(node, "anchor")),
      shape_(finite_list(node, "shape")),
      fill_(attribute_list<float>(node, "fill_value")),
      axes_(attribute_list<int64_t>(node, "axes")),
      channel_axis_(attribute<int64_t>(node, "channel_axis")),
      normalized_anchor_(flag(node, "normalized") || flag(node, "normalized_anchor")),
      normalized_shape_(flag(node, "normalized") || flag(node, "normalized_shape")),
      centered_(flag(node, "centered_anchor")) {
  if (shape_.size() != anchor_.size()) refuse("shape", "must have as many values as 'anchor'");
  if (fill_.empty()) refuse("fill_value", "must not be empty");
  for (const float size : shape_) {
    if (size < 0) refuse("shape", "must not be negative");
  }
}

std::vector<size_t> Erase::axes_of(const Shape& input) const {
  if (!axes_.empty()) return distinct_axes(axes_, input);
  const size_t channels = axis_of("channel_axis", channel_axis_, input);
  std::vector<size_t> axes(input.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + channels);
  return axes;
}

Shape Erase::output_shape(const Shape& input) const {
  const size_t axes = axes_of(input).size();
  if (!anchor_.empty() && (axes == 0 || anchor_.size() % axes != 0)) {
    refuse("anchor", "has " + to_string(anchor_.size()) + " values, and each region needs " +
                         to_string(axes) + ", one for each of 'axes'");
  }
  if (fill_.size() == 1) return input;
  const int64_t channels = input[axis_of("channel_axis", channel_axis_, input)];
  if (channels != SPK_DYNAMIC && channels != static_cast<int64_t>(fill_.size())) {
    refuse("fill_value", "has " + to_string(fill_.size()) + " values, but the input has " +
                             to_string(channels) + " channels");
  }
  return input;
}

std::pair<int64_t, int64_t> Erase::span(size_t at, int64_t extent) const {
  const auto whole = static_cast<double>(extent);
  const double size = shape_[at] * (normalized_shape_ ? whole : 1);
  const double start = anchor_[at] * (normalized_anchor_ ? whole : 1) - (centered_ ? size / 2 : 0);
  const auto index = [&](double edge) {
    return static_cast<int64_t>(std::clamp(std::floor(edge + 0.5), 0.0, whole));
  };
  return {index(start), index(start + size)};
}

std::vector<Patch> Erase::patches(const Shape& input) const {
  const std::vector<size_t> axes = axes_of(input);
  std::vector<Patch> patches;
  for (size_t at = 0; at < anchor_.size();) {
    Shape corner(input.size()), extents = input;
    for (const size_t axis : axes) {
      const auto [first, last] = span(at++, input[axis]);
      corner[axis] = first;
      extents[axis] = last - first;
    }
    if (element_count(extents) == 0) continue;
    if (fill_.size() == 1) {
      patches.push_back(patch_of(corner, extents, input, fill_[0]));
      continue;
    }
    const size_t axis = axis_of("channel_axis", channel_axis_, input);
    const int64_t end = corner[axis] + extents[axis];
    for (extents[axis] = 1; corner[axis] < end; ++corner[axis]) {
      patches.push_back(patch_of(corner, extents, input, fill_[corner[axis]]));
    }
  }
  return patches;
}

SequenceRearrange::SequenceRearrange(const SpkNode& node)
    : order_(attribute_list<int64_t>(node, "new_order")), axis_(attribute<int64_t>(node, "axis")) {
  if (order_.empty()) refuse("new_order", "must not be empty");
  for (const int64_t index : order_) {
    if (index < 0) refuse("new_order", "has the negative index " + to_string(index));
  }
}

Shape SequenceRearrange::output_shape(const Shape& input) const {
  Shape output = input;
  int64_t& length = output[axis_of("axis", axis_, input)];
  const int64_t last = *std::max_element(order_.begin(), order_.end());
  if (length != SPK_DYNAMIC && last >= length) {
    refuse("new_order",
           "has " + to_string(last) + ", but the sequence has " + to_string(length) + " frames");
  }
  length = static_cast<int64_t>(order_.size());
  return output;
}

Frames SequenceRearrange::frames(const Shape& input) const {
  const size_t axis = axis_of("axis", axis_, input);
  return {product(input, 0, axis), input[axis], stride_of(input, axis)};
}

}  // namespace preprocess

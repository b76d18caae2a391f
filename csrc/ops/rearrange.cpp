#include "ops/rearrange.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "ops/broadcast.h"
#include "ops/extents.h"
#include "ops/list_argument.h"

namespace spokert::ops {
namespace {

// The elements of a view of the first input, in order, under a shape with as many.
Assembly assembly_of(const View& view, Shape shape) {
  Assembly assembly{std::move(shape), {}};
  StridedCopy copy(view, View::dense(view.shape));
  if (copy.count > 0) assembly.moves.push_back({0, std::move(copy)});
  return assembly;
}

std::vector<Assembly> only(Assembly assembly) {
  std::vector<Assembly> outputs;
  outputs.push_back(std::move(assembly));
  return outputs;
}

std::vector<Assembly> only(const View& view) { return only(assembly_of(view, view.shape)); }

void slice_axis(View& view, size_t axis, int64_t start, int64_t end, int64_t step) {
  if (step == 0) refuse("the step of axis ", axis, " must not be 0");
  const int64_t extent = view.shape[axis];
  if (extent == 0) return;
  const int64_t direction = step > 0 ? 1 : -1, last = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + extent : end, last - extent, last);
  const int64_t distance = (end - start) * direction;
  view.narrow(axis, start, distance > 0 ? (distance - 1) / step * direction + 1 : 0, step);
}

Shape joined_shape(const Call& call, int64_t signed_axis) {
  Shape shape = call.shape(0);
  const size_t axis = axis_of(signed_axis, shape);
  for (size_t i = 1; i < call.input_count(); ++i) {
    const SpkTensor& part = call.tensor(i);
    bool fits = static_cast<size_t>(part.rank) == shape.size();
    for (size_t k = 0; fits && k < shape.size(); ++k) fits = k == axis || part.shape[k] == shape[k];
    if (!fits) refuse("cannot join ", call.shape(0), " and ", call.shape(i), " along axis ", axis);
    shape[axis] = extent_sum(shape[axis], part.shape[axis]);
  }
  return shape;
}

// Where the extent does not divide, the last parts are the smaller ones.
Shape even_parts(int64_t extent, size_t count) {
  const int64_t largest = divide_up(extent, count);
  Shape parts(count);
  for (int64_t& part : parts) extent -= part = std::min(largest, extent);
  return parts;
}

void check_parts(const Shape& parts, int64_t extent, size_t count) {
  int64_t total = 0;
  for (const int64_t part : parts) {
    if (part < 0) refuse("cannot split off a part of extent ", part);
    total = extent_sum(total, part);
  }
  if (parts.size() != count || total != extent) {
    refuse("cannot split an extent of ", extent, " into ", count, " parts of ", parts);
  }
}

// The attributes that DepthToSpace and SpaceToDepth share.
struct Blocks {
  explicit Blocks(const Node& node)
      : size(node.integer("blocksize")), channel_first(node.choice("mode", {"DCR", "CRD"}) == 1) {
    if (size < 1) refuse("'blocksize' must be positive, not ", size);
    area = extent_product(size, size);
  }

  int64_t size, area;
  bool channel_first;
};

}  // namespace

bool Assembly::is_whole_input(const Call& call) const {
  return moves.size() == 1 && moves[0].copy.is_contiguous() &&
         moves[0].copy.count == element_count(call.shape(moves[0].input));
}

Rearrangement transpose(const Node& node) {
  return [perm = node.integers("perm")](const Call& call) {
    const View input = View::dense(call.shape(0));
    const size_t rank = input.shape.size();
    if (perm && perm->size() != rank) refuse("'perm' ", *perm, " does not fit shape ", input.shape);
    Shape order = perm ? distinct_axes(*perm, rank) : iota(rank);
    if (!perm) std::reverse(order.begin(), order.end());
    return only(input.permuted(order));
  };
}

Rearrangement slice(const Node& node) {
  const ListArgument starts_of(node, "starts", 1), ends_of(node, "ends", 2),
      axes_of(node, "axes", 3);
  return [=](const Call& call) {
    View view = View::dense(call.shape(0));
    const Shape starts = starts_of.required(call), ends = ends_of.required(call);
    const size_t count = starts.size();
    const Shape axes =
        distinct_axes(axes_of.if_given(call).value_or(iota(count)), view.shape.size());
    const Shape steps = call.has_input(4) ? call.integers(4) : Shape(count, 1);
    if (ends.size() != count || axes.size() != count || steps.size() != count) {
      refuse("starts, ends, axes and steps must be as long as each other, not ", count, ", ",
             ends.size(), ", ", axes.size(), " and ", steps.size());
    }
    for (size_t i = 0; i < count; ++i) slice_axis(view, axes[i], starts[i], ends[i], steps[i]);
    return only(view);
  };
}

Rearrangement expand(const Node&) {
  return [](const Call& call) {
    const View input = View::dense(call.shape(0));
    const Shape wanted = call.integers(1);
    element_count(wanted);  // refuses a negative extent
    View view = View::repeated(broadcast(input.shape, wanted).shape);
    const size_t added = view.shape.size() - input.shape.size();
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis] != 1) view.strides[added + axis] = input.strides[axis];
    }
    return only(view);
  };
}

Rearrangement tile(const Node&) {
  return [](const Call& call) {
    const View input = View::dense(call.shape(0));
    const Shape repeats = call.integers(1);
    Shape shape = input.shape;
    if (repeats.size() != shape.size()) refuse("repeats ", repeats, " do not fit shape ", shape);
    View view;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (repeats[axis] < 0) refuse("cannot repeat axis ", axis, " ", repeats[axis], " times");
      view.shape.insert(view.shape.end(), {shape[axis] > 0 ? repeats[axis] : 0, shape[axis]});
      view.strides.insert(view.strides.end(), {0, input.strides[axis]});
      shape[axis] = extent_product(shape[axis], repeats[axis]);
    }
    return only(element_count(shape) > 0 ? assembly_of(view, shape) : Assembly{shape, {}});
  };
}

Rearrangement concat(const Node& node) {
  return [signed_axis = node.integer("axis")](const Call& call) {
    Assembly joined{joined_shape(call, signed_axis), {}};
    const size_t axis = axis_of(signed_axis, joined.shape);
    View place = View::dense(joined.shape);
    joined.moves.reserve(call.input_count());
    for (size_t i = 0; i < call.input_count(); ++i) {
      place.shape[axis] = call.tensor(i).shape[axis];
      StridedCopy copy(View::dense(place.shape), place);
      if (copy.count > 0) joined.moves.push_back({i, std::move(copy)});
      place.offset += place.shape[axis] * place.strides[axis];
    }
    return only(std::move(joined));
  };
}

Rearrangement split(const Node& node) {
  const size_t count = node.output_count();
  const int64_t declared = node.integer("num_outputs", count);
  if (declared != static_cast<int64_t>(count)) {
    refuse("'num_outputs' is ", declared, ", but the node has ", count);
  }
  return [count, signed_axis = node.integer("axis", 0),
          parts_of = ListArgument(node, "split", 1)](const Call& call) {
    const View input = View::dense(call.shape(0));
    const size_t axis = axis_of(signed_axis, input.shape);
    Shape parts = parts_of.if_given(call).value_or(Shape());
    if (parts.empty()) parts = even_parts(input.shape[axis], count);
    check_parts(parts, input.shape[axis], count);
    std::vector<Assembly> outputs;
    int64_t start = 0;
    for (const int64_t extent : parts) {
      const View part = input.narrowed(axis, start, extent);
      outputs.push_back(assembly_of(part, part.shape));
      start += extent;
    }
    return outputs;
  };
}

Rearrangement depth_to_space(const Node& node) {
  return [blocks = Blocks(node)](const Call& call) {
    const Shape x = call.shape(0);
    const int64_t b = blocks.size;
    if (x.size() != 4 || x[1] % blocks.area != 0) {
      refuse("the input must be [N, C, H, W] with C a multiple of ", blocks.area, ", not ", x);
    }
    const int64_t n = x[0], c = x[1] / blocks.area, h = x[2], w = x[3];
    const View view = blocks.channel_first
                          ? View::dense({n, c, b, b, h, w}).permuted({0, 1, 4, 2, 5, 3})
                          : View::dense({n, b, b, c, h, w}).permuted({0, 3, 4, 1, 5, 2});
    return only(assembly_of(view, {n, c, h * b, w * b}));
  };
}

Rearrangement space_to_depth(const Node& node) {
  return [blocks = Blocks(node)](const Call& call) {
    const Shape x = call.shape(0);
    const int64_t b = blocks.size;
    if (x.size() != 4 || x[2] % b != 0 || x[3] % b != 0) {
      refuse("the input must be [N, C, H, W] with H and W multiples of ", b, ", not ", x);
    }
    const int64_t n = x[0], c = x[1], h = x[2] / b, w = x[3] / b;
    const Shape order = blocks.channel_first ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4};
    const View view = View::dense({n, c, h, b, w, b}).permuted(order);
    return only(assembly_of(view, {n, c * blocks.area, h, w}));
  };
}

}  // namespace spokert::ops

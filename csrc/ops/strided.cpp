#include "ops/strided.h"

namespace spokert::ops {

View View::dense(Shape shape) {
  element_count(shape);  // so that no stride overflows
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return {std::move(shape), std::move(strides), 0};
}

void View::narrow(size_t axis, int64_t start, int64_t extent, int64_t step) {
  if (extent > 0) offset += start * strides[axis];
  if (extent > 1) strides[axis] *= step;  // A step that is never taken may be of any size.
  shape[axis] = extent;
}

View View::narrowed(size_t axis, int64_t start, int64_t extent, int64_t step) const {
  View view = *this;
  view.narrow(axis, start, extent, step);
  return view;
}

View View::permuted(const Shape& order) const {
  View view = *this;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    view.shape[axis] = shape[order[axis]];
    view.strides[axis] = strides[order[axis]];
  }
  return view;
}

StridedCopy::StridedCopy(const View& from, const View& to)
    : from_offset(from.offset), to_offset(to.offset), count(element_count(from.shape)) {
  for (size_t i = count > 0 ? from.shape.size() : 0; i-- > 0;) {
    const Axis axis{from.shape[i], from.strides[i], to.strides[i]};
    if (axis.extent == 1) continue;
    Axis* inner = axes.empty() ? nullptr : &axes.back();
    if (inner && axis.from_stride == inner->extent * inner->from_stride &&
        axis.to_stride == inner->extent * inner->to_stride) {
      inner->extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({count, 1, 1});
}

}  // namespace spokert::ops

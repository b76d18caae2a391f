// Views of a tensor's elements, and the copy from one view to another.
#pragma once

#include <vector>

#include "common/tensor.h"

namespace spokert::ops {

// Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ..., counted in elements.
struct View {
  Shape shape, strides;
  int64_t offset = 0;

  // Row-major. Throws if no tensor can have the shape.
  static View dense(Shape shape);
  // One element, seen everywhere.
  static View repeated(const Shape& shape) { return {shape, Shape(shape.size()), 0}; }

  // Keeps `extent` positions of an axis, which the caller has checked.
  void narrow(size_t axis, int64_t start, int64_t extent, int64_t step = 1);
  View narrowed(size_t axis, int64_t start, int64_t extent, int64_t step = 1) const;
  // `order` holds each axis once.
  View permuted(const Shape& order) const;
};

struct StridedCopy {
  struct Axis {
    int64_t extent, from_stride, to_stride;
  };

  // The views have the same shape.
  StridedCopy(const View& from, const View& to);

  bool is_contiguous() const {
    return axes.size() == 1 && axes[0].from_stride == 1 && axes[0].to_stride == 1;
  }

  int64_t from_offset, to_offset, count;
  // Innermost first, and never empty. Neighbours are merged wherever both views allow it.
  std::vector<Axis> axes;
};

}  // namespace spokert::ops

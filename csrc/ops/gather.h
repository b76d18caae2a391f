// The shape of Gather, and the check of an index.
#pragma once

#include "common/tensor.h"

namespace spokert::ops {

// Gather, with its data seen as [outer, extent, inner] and its output as [outer, count, inner].
struct Gather {
  // Throws if the axis is out of range.
  Gather(const Shape& data, const Shape& indices, int64_t signed_axis);

  size_t axis;
  int64_t outer, extent, inner, count;
  Shape shape;
};

[[noreturn]] void refuse_index(int64_t index, size_t axis, int64_t extent);

// An index, which counts from the end if it is negative, as a position on an axis.
inline int64_t position_of(int64_t index, size_t axis, int64_t extent) {
  if (index < -extent || index >= extent) refuse_index(index, axis, extent);
  return index < 0 ? index + extent : index;
}

}  // namespace spokert::ops

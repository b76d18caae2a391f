#include "ops/extents.h"

#include <algorithm>
#include <numeric>

#include "common/error.h"

namespace spokert::ops {

int64_t extent_sum(int64_t a, int64_t b) {
  int64_t sum;
  if (__builtin_add_overflow(a, b, &sum)) refuse("no tensor can have an extent of ", a, " + ", b);
  return sum;
}

int64_t extent_product(int64_t a, int64_t b) {
  int64_t product;
  if (__builtin_mul_overflow(a, b, &product)) {
    refuse("no tensor can have an extent of ", a, " * ", b);
  }
  return product;
}

Shape extents_between(const Shape& shape, size_t first, size_t last) {
  return {shape.begin() + first, shape.begin() + last};
}

int64_t count_between(const Shape& shape, size_t first, size_t last) {
  return std::accumulate(shape.begin() + first, shape.begin() + last, int64_t{1}, extent_product);
}

Shape distinct_axes(Shape axes, size_t rank) {
  const auto limit = static_cast<int64_t>(rank);
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (*axis < -limit || *axis >= limit)
      refuse("axis ", *axis, " is out of range for rank ", rank);
    if (*axis < 0) *axis += limit;
    if (std::find(axes.begin(), axis, *axis) != axis) refuse("axis ", *axis, " is given twice");
  }
  return axes;
}

Shape iota(size_t count) {
  Shape axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace spokert::ops

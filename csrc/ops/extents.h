// Arithmetic on extents and axes that come from a model, and so may hold any value.
#pragma once

#include "common/tensor.h"

namespace spokert::ops {

// Both throw on overflow.
int64_t extent_sum(int64_t a, int64_t b);
int64_t extent_product(int64_t a, int64_t b);

// The extents of the axes in [first, last), and their product.
Shape extents_between(const Shape& shape, size_t first, size_t last);
int64_t count_between(const Shape& shape, size_t first, size_t last);

// Axes as indices. Throws if one is out of range, or is given twice.
Shape distinct_axes(Shape axes, size_t rank);
// 0, 1, ..., count - 1.
Shape iota(size_t count);

}  // namespace spokert::ops

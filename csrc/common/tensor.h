// Sizes and descriptions of dtypes and shapes.
#pragma once

#include <string>
#include <vector>

#include "spokert/types.h"

namespace spokert {

using Shape = std::vector<int64_t>;

inline constexpr SpkTensor kAbsentTensor{SPK_ABSENT, 0, nullptr, nullptr};

inline Shape shape_of(const SpkTensor& tensor) {
  return {tensor.shape, tensor.shape + tensor.rank};
}

inline SpkTensor view_of(SpkDtype dtype, const Shape& shape, const void* data) {
  return {dtype, static_cast<int32_t>(shape.size()), shape.data(), data};
}

// Zero for SPK_ABSENT and for an unknown dtype.
size_t dtype_size(SpkDtype dtype);
std::string dtype_name(SpkDtype dtype);

// Throws for a negative dimension, and for a shape so large that a size or a stride could overflow.
int64_t element_count(const Shape& shape);
size_t byte_size(SpkDtype dtype, const Shape& shape);

// An axis, which counts from the end if it is negative, as an index. Throws if it is out of range.
size_t axis_of(int64_t axis, const Shape& shape);

// Such as "[2, ?, 3]".
std::string describe(const Shape& shape);

}  // namespace spokert

// The arguments of the operators that make a tensor from no other: Range and ConstantOfShape.
#pragma once

#include "sdk/node.h"

namespace spokert::ops {

// Both throw if delta is zero, or if there would be too many elements.
int64_t range_length(int64_t start, int64_t limit, int64_t delta);
int64_t range_length(double start, double limit, double delta);

// ConstantOfShape's element, or null for zero. Throws unless it has the output's type.
const void* fill_value(const Node& node);

}  // namespace spokert::ops

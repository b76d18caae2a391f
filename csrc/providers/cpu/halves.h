// Arrays between float16 and float32, by the CPU's own instructions where it has them. They round
// as the portable code does, so `instruction_set` has no say in this.
#pragma once

#include <cstdint>

#include "common/dtypes.h"

namespace spokert::cpu {

// Each converts the first elements, perhaps none, and returns how many.
int64_t widen_in_hardware(const Half* x, float* y, int64_t count);
int64_t narrow_in_hardware(const float* x, Half* y, int64_t count);

}  // namespace spokert::cpu

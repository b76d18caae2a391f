// A scatter that combines each block with what is already in its place.
#pragma once

#include "providers/cpu/gather.h"

namespace spokert::cpu {

enum class Combination { kAdd, kMultiply, kMaximum, kMinimum, kMean };

// The offset of a block that has no place, and is left out.
constexpr int64_t kNowhere = -1;

// The dtype to which elements must be converted to be combined.
SpkDtype combining_type(SpkDtype dtype);

// `dtype` is a combining type, and `to` has `count` elements.
void scatter_reduce(const Blocks& blocks, Combination how, SpkDtype dtype, const void* from,
                    void* to, int64_t count);

}  // namespace spokert::cpu

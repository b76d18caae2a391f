// Elements of any type as unsigned keys in the same order, so that one sort serves every type.
#pragma once

#include <vector>

#include "common/tensor.h"

namespace spokert::cpu {

using Key = uint64_t;

// Fills `keys` from every `stride`th element. Both zeros have one key. So have all NaNs, and it is
// the largest.
void read_keys(const SpkTensor& tensor, int64_t first, int64_t stride, std::vector<Key>& keys);
std::vector<Key> all_keys(const SpkTensor& tensor);
Key key_of_zero(SpkDtype dtype);

// The indices of the `count` largest or smallest keys, in that order. Of equal ones, the earlier.
Shape leading(const std::vector<Key>& keys, size_t count, bool largest);

}  // namespace spokert::cpu

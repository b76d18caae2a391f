// One pass over all spans, on PyTorch's intra-op threads.
#pragma once

#include "spans.h"

namespace spokert::cpu {

// Says whether any result is inf or NaN.
bool unscale(const Spans& spans, float scale);
void zero(const Spans& spans);

}  // namespace spokert::cpu

// The operators of every provider that runs the kernels of gpu/kernels.h.
#pragma once

#include <vector>

#include "providers/gpu/device.h"
#include "sdk/kernel.h"

namespace spokert::gpu {

using Operators = std::vector<Operator<Device>>;

// One for each file in operators/.
Operators elementwise_operators();
Operators line_operators();
Operators movement_operators();
Operators product_operators();
Operators shape_operators();
Operators window_operators();

Operators all_operators();

}  // namespace spokert::gpu

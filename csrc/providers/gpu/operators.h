// The operators of every provider that runs the kernels of gpu/kernels.h.
#pragma once

#include <vector>

#include "providers/gpu/device.h"
#include "sdk/kernel.h"

namespace spokert::gpu {

using Operators = std::vector<Operator<Device>>;

Operators all_operators();

}  // namespace spokert::gpu

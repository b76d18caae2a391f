// The kernels' code objects, which are embedded in this library.
#pragma once

#include "providers/rocm/runtime.h"

namespace spokert::rocm {

// Loads a module on the GPU, which must be current. Throws, naming it, if there is no code for it.
void* load_device_code(const Gpu& gpu);

}  // namespace spokert::rocm

// The compiled kernels that this library embeds.
#pragma once

#include <cuda.h>

namespace spokert::cuda {

// Loads the best code for the GPU into the current context. Throws if there is none.
CUmodule load_device_code(int architecture);

}  // namespace spokert::cuda

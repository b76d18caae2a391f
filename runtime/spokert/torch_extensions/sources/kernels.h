// Launches the multi-tensor kernels on the current device, and returns the first error.
#pragma once

#include <cuda_runtime_api.h>

#include "spans.h"

namespace spokert {

// Sets *found, which is in device memory, to 1 if any result is inf or NaN.
cudaError_t launch_unscale(const Spans& spans, float scale, int* found, cudaStream_t stream);
cudaError_t launch_zero(const Spans& spans, cudaStream_t stream);

}  // namespace spokert

// Walks a sliding window over a channels-last tensor, for kernels that keep channels apart.
#pragma once

#include <functional>

#include "ops/window.h"
#include "providers/cpu/device.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {

// Covers y, which is not empty, with runs, on several threads. `position` is that of a run's first
// pixel, in its image.
void for_each_run(Device& device, const ops::Window& window, int64_t batch, int64_t channels,
                  const float* x, float* y,
                  const std::function<void(const simd::Run&, int64_t position)>& visit);

}  // namespace spokert::cpu

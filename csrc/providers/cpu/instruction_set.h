// Chooses the kernels that this CPU can run.
#pragma once

#include <string>

#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {

// `name` is "baseline", "avx2" or "avx512", or "auto" for the best. Throws if the CPU lacks it.
const simd::Kernels& kernels_for(const std::string& name);

}  // namespace spokert::cpu

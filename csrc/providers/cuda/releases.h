// Which of spokert's CUDA wheels suits a driver and a GPU.
#pragma once

#include <cuda.h>

#include <string>

namespace spokert::cuda {

// 86 for sm_86.
int architecture_of(CUdevice gpu);

// Throws, saying what to install, unless the driver supports this build's CUDA release.
void require_recent_driver(CUdevice gpu);

// What to do where this build does not work, as a sentence.
std::string advice_for(int architecture);

}  // namespace spokert::cuda

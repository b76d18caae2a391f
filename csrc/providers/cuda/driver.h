// The CUDA driver. It is loaded on first use, so that this library loads on a machine without one.
#pragma once

#include <cuda.h>

namespace spokert::cuda {

// cuda.h renames some of these, cuMemAlloc to cuMemAlloc_v2 for one. The members, and the symbols
// that are looked up, follow it.
// clang-format off
#define SPK_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetAttribute) \
  X(cuDevicePrimaryCtxRetain) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
  X(cuStreamCreate) X(cuStreamSynchronize) X(cuStreamDestroy) \
  X(cuEventCreate) X(cuEventRecord) X(cuEventSynchronize) X(cuEventDestroy) \
  X(cuStreamWaitEvent) X(cuCtxSynchronize) X(cuMemcpyDtoDAsync) \
  X(cuModuleLoadData) X(cuModuleGetFunction) X(cuModuleUnload) X(cuLaunchKernel) \
  X(cuMemAlloc) X(cuMemFree) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync)
// clang-format on

struct Driver {
#define SPK_MEMBER(function) decltype(&::function) function;
  SPK_DRIVER_FUNCTIONS(SPK_MEMBER)
#undef SPK_MEMBER
};

// Throws, saying what to install, if the driver is missing or too old.
const Driver& driver();

// Throws unless the result is CUDA_SUCCESS.
void check(CUresult result, const char* function);

// Calls a function of the driver, and throws if it fails.
#define SPK_CUDA(function, ...) \
  ::spokert::cuda::check(::spokert::cuda::driver().function(__VA_ARGS__), #function)

// Throws, saying what to do, unless the driver starts and sees a GPU.
void start_driver();

}  // namespace spokert::cuda

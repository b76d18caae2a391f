// What spokert uses of HIP 5's hip_runtime_api.h. Debian keeps that header among the system's own,
// where a build against an older sysroot must not look. A test compares the two.
#pragma once

#include <cstddef>

namespace spokert::rocm {

using Status = int;
constexpr Status kSuccess = 0, kNoDevice = 100;
constexpr unsigned kStreamNonBlocking = 1, kEventDisableTiming = 2;
enum CopyKind : int { kHostToDevice = 1, kDeviceToHost = 2, kDeviceToDevice = 3 };

// hipDeviceProp_t.
struct alignas(8) Properties {
  char name[256];
  char before_architecture[140];
  char architecture[256];  // such as "gfx90a:sramecc+:xnack-"
  char after_architecture[140];
};

// clang-format off
#define SPK_HIP_FUNCTIONS(X) \
  X(const char*, hipGetErrorName, Status) \
  X(Status, hipGetDeviceCount, int*) \
  X(Status, hipGetDeviceProperties, Properties*, int) \
  X(Status, hipGetDevice, int*) \
  X(Status, hipSetDevice, int) \
  X(Status, hipDeviceSynchronize, void) \
  X(Status, hipStreamCreateWithFlags, void**, unsigned) \
  X(Status, hipStreamSynchronize, void*) \
  X(Status, hipStreamWaitEvent, void*, void*, unsigned) \
  X(Status, hipStreamDestroy, void*) \
  X(Status, hipEventCreateWithFlags, void**, unsigned) \
  X(Status, hipEventRecord, void*, void*) \
  X(Status, hipEventSynchronize, void*) \
  X(Status, hipEventDestroy, void*) \
  X(Status, hipMalloc, void**, size_t) \
  X(Status, hipFree, void*) \
  X(Status, hipMemcpyAsync, void*, const void*, size_t, CopyKind, void*) \
  X(Status, hipModuleLoadData, void**, const void*) \
  X(Status, hipModuleGetFunction, void**, void*, const char*) \
  X(Status, hipModuleUnload, void*) \
  X(Status, hipModuleLaunchKernel, void*, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, void*, void**, void**)
// clang-format on

}  // namespace spokert::rocm

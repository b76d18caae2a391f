// A double of the CUDA runtime's header. With it a host compiler builds a .cu file, whose kernels
// then run on the simulated GPU, by way of the driver's double and its checks.
#pragma once

#include "../host_kernels.cpp"

#define __global__

using cudaError_t = int;
using cudaStream_t = void*;
constexpr cudaError_t cudaSuccess = 0;
enum cudaMemcpyKind { cudaMemcpyDeviceToDevice = 3 };

extern "C" {
int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t size, void* stream);
int cuLaunchKernel(doubles::HostKernel function, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned, unsigned, void* stream, void** arguments, void** extra);
}

inline const char* cudaGetErrorString(cudaError_t) { return "the driver's double refused a call"; }

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind,
                                   cudaStream_t stream) {
  return cuMemcpyDtoDAsync_v2(to, from, size, stream);
}

template <typename Kernel>
cudaError_t cudaLaunchKernel(Kernel* kernel, unsigned blocks, unsigned threads, void** arguments,
                             unsigned shared_bytes, cudaStream_t stream) {
  static thread_local Kernel* launched;
  launched = kernel;
  const doubles::HostKernel function = [](const doubles::Launch& launch) {
    return doubles::bind(launched, launch);
  };
  return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, arguments,
                        nullptr);
}

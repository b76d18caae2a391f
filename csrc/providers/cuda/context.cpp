#include "providers/cuda/context.h"

#include <string>

#include "common/error.h"
#include "providers/cuda/releases.h"

namespace spokert::cuda {

Context::Context(int device_id) : device_id_(device_id) {
  start_driver();
  int count = 0;
  SPK_CUDA(cuDeviceGetCount, &count);
  if (device_id >= count) {
    throw Error(SPK_PROVIDER_UNAVAILABLE, "device_id is " + std::to_string(device_id) +
                                              ", but the number of GPUs is " +
                                              std::to_string(count));
  }
  SPK_CUDA(cuDeviceGet, &gpu_, device_id);
  require_recent_driver(gpu_);
  SPK_CUDA(cuDevicePrimaryCtxRetain, &context_, gpu_);
}

void Context::pop() {
  CUcontext popped = nullptr;
  driver().cuCtxPopCurrent(&popped);
}

}  // namespace spokert::cuda

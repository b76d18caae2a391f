// The part of the device that orders its work with other libraries'.
#include "providers/cuda/device.h"

namespace spokert::cuda {

SpkDevice Device::describe() const {
  constexpr int32_t kDLCUDA = 2;
  return {kDLCUDA, context_.device_id(), stream_.get()};
}

void Device::copy(void* to, const void* from, size_t size) {
  const Context::Scope scope(context_);
  SPK_CUDA(cuMemcpyDtoDAsync, reinterpret_cast<CUdeviceptr>(to),
           reinterpret_cast<CUdeviceptr>(from), size, stream_.get());
}

void* Device::record() {
  const Context::Scope scope(context_);
  CUevent event = nullptr;
  SPK_CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  const CUresult recorded = driver().cuEventRecord(event, stream_.get());
  if (recorded != CUDA_SUCCESS) driver().cuEventDestroy(event);
  check(recorded, "cuEventRecord");
  return event;
}

void Device::destroy_event(void* event) noexcept {
  context_.clean_up([&] { driver().cuEventDestroy(static_cast<CUevent>(event)); });
}

void Device::order(void* event, void* stream) {
  const Context::Scope scope(context_);
  SPK_CUDA(cuStreamWaitEvent, static_cast<CUstream>(stream), static_cast<CUevent>(event), 0);
}

void Device::wait(void* event) {
  const Context::Scope scope(context_);
  SPK_CUDA(cuEventSynchronize, static_cast<CUevent>(event));
}

void Device::synchronize() {
  const Context::Scope scope(context_);
  check(driver().cuCtxSynchronize(), "cuCtxSynchronize");
}

}  // namespace spokert::cuda

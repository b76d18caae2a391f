#include "providers/rocm/runtime.h"

#include "common/error.h"
#include "sdk/library.h"

namespace spokert::rocm {
namespace {

Runtime load() {
  const Library library("libamdhip64.so.5",
                        "Install ROCm 5's HIP runtime (libamdhip64-5 on Debian, hip-runtime-amd "
                        "from AMD) where the loader finds it, or use CPUExecutionProvider");
  Runtime loaded;
#define SPK_LOAD(Result, function, ...) library.find(#function, loaded.function);
  SPK_HIP_FUNCTIONS(SPK_LOAD)
#undef SPK_LOAD
  return loaded;
}

}  // namespace

const Runtime& hip() {
  static const Runtime loaded = load();
  return loaded;
}

void check(Status status, const char* function) {
  if (status == kSuccess) return;
  Phrase::raise(SPK_EXECUTION_FAILED, {function, " failed with ", hip().hipGetErrorName(status)});
}

Gpu::Gpu(int id) : id_(id) {
  int count = 0;
  const Status status = hip().hipGetDeviceCount(&count);
  if (status != kNoDevice) check(status, "hipGetDeviceCount");
  if (count == 0) {
    throw Error(SPK_PROVIDER_UNAVAILABLE,
                "HIP sees no AMD GPU. Check the amdgpu driver, access to /dev/kfd and /dev/dri, "
                "and HIP_VISIBLE_DEVICES");
  }
  if (id >= count) {
    Phrase::raise(SPK_PROVIDER_UNAVAILABLE,
                  {"device_id is ", id, ", but the number of GPUs is ", count});
  }
}

Gpu::Scope::Scope(const Gpu& gpu) {
  SPK_HIP(hipGetDevice, &previous_);
  has_switched_ = previous_ != gpu.id();
  if (has_switched_) SPK_HIP(hipSetDevice, gpu.id());
}

Gpu::Scope::~Scope() {
  if (has_switched_) hip().hipSetDevice(previous_);
}

}  // namespace spokert::rocm

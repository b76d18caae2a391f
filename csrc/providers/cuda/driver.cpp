#include "providers/cuda/driver.h"

#include <string>

#include "common/error.h"
#include "sdk/library.h"

#define SPK_STRING(name) #name

namespace spokert::cuda {
namespace {

Driver load() {
  const Library library(
      "libcuda.so.1",
      "It seems that the NVIDIA driver is missing or too old. Install the driver, "
      "give the container access to the GPU, or use CPUExecutionProvider");
  Driver loaded;
#define SPK_LOAD(function) library.find(SPK_STRING(function), loaded.function);
  SPK_DRIVER_FUNCTIONS(SPK_LOAD)
#undef SPK_LOAD
  return loaded;
}

}  // namespace

const Driver& driver() {
  static const Driver loaded = load();
  return loaded;
}

void check(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  driver().cuGetErrorName(result, &name);
  throw Error(SPK_EXECUTION_FAILED, std::string(function) + " failed with " +
                                        (name ? name : "error " + std::to_string(result)));
}

void start_driver() {
  const CUresult started = driver().cuInit(0);
  if (started == CUDA_ERROR_NO_DEVICE) {
    throw Error(SPK_PROVIDER_UNAVAILABLE,
                "the NVIDIA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  check(started, "cuInit");
}

}  // namespace spokert::cuda

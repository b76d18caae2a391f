#include "providers/cuda/releases.h"

#include "common/error.h"
#include "providers/cuda/driver.h"

namespace spokert::cuda {
namespace {

struct Release {
  const char* wheel;
  int major, oldest_driver, oldest_architecture;
};

// Newest first. Each has PTX, and so runs on any later GPU.
constexpr Release kReleases[] = {
    {"spokert-cuda130", 13, 580, 75},
    {"spokert-cuda129", 12, 525, 50},
    {"spokert-cuda116", 11, 450, 35},
};
constexpr int kOwnMajor = CUDA_VERSION / 1000;

// Any driver of a major release runs its cubins and its cuBLAS.
int driver_major() {
  int version = 0;
  SPK_CUDA(cuDriverGetVersion, &version);
  return version / 1000;
}

}  // namespace

int architecture_of(CUdevice gpu) {
  int major = 0, minor = 0;
  SPK_CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu);
  SPK_CUDA(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu);
  return major * 10 + minor;
}

void require_recent_driver(CUdevice gpu) {
  const int supported = driver_major();
  if (supported >= kOwnMajor) return;
  Phrase::raise(SPK_PROVIDER_UNAVAILABLE,
                {"the NVIDIA driver supports CUDA ", supported, ", and this build needs CUDA ",
                 kOwnMajor, ". ", advice_for(architecture_of(gpu))});
}

std::string advice_for(int architecture) {
  const int supported = driver_major();
  const Release* after_upgrade = nullptr;
  for (const Release& release : kReleases) {
    if (architecture < release.oldest_architecture) continue;
    if (release.major <= supported)
      return std::string("Install ") + release.wheel + " in place of this build";
    if (!after_upgrade || release.major == kOwnMajor) after_upgrade = &release;
  }
  if (!after_upgrade) return "No spokert wheel supports this GPU: use CPUExecutionProvider";
  return "Upgrade the driver to " + std::to_string(after_upgrade->oldest_driver) +
         " or later, and use " + after_upgrade->wheel;
}

}  // namespace spokert::cuda

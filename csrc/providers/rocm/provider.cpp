// The ROCm provider's table.
#include "providers/gpu/operators.h"
#include "providers/rocm/device.h"
#include "sdk/provider_table.h"

const SpkProvider* spk_provider_table() {
  using namespace spokert;
  static const ProviderTable<rocm::Device, gpu::Device> table(
      "ROCMExecutionProvider", {gpu::Device::kDeviceOption, rocm::Device::kBlasOption},
      gpu::all_operators());
  return table.get();
}

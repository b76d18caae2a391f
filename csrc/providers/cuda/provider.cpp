// The CUDA provider's table.
#include "providers/cuda/device.h"
#include "providers/gpu/operators.h"
#include "sdk/provider_table.h"

const SpkProvider* spk_provider_table() {
  using namespace spokert;
  static const ProviderTable<cuda::Device, gpu::Device> table(
      "CUDAExecutionProvider", {gpu::Device::kDeviceOption}, gpu::all_operators());
  return table.get();
}

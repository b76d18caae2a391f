#include "providers/rocm/device_code.h"

#include <string>

#include "common/error.h"

// An offload bundle, in the section and with the alignment that hipcc gives one.
asm(".pushsection .hip_fatbin, \"a\"\n"
    ".balign 4096\n"
    "spokert_bundle: .incbin \"" SPOKERT_BUNDLE
    "\"\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const char spokert_bundle[];

namespace spokert::rocm {

void* load_device_code(const Gpu& gpu) {
  Properties properties{};
  SPK_HIP(hipGetDeviceProperties, &properties, gpu.id());
  const std::string target = properties.architecture;
  const std::string architecture = target.substr(0, target.find(':'));
  // This comes first because HIP may abort the process when a bundle has nothing for the GPU.
  const std::string built = " " SPOKERT_ARCHITECTURES " ";
  if (built.find(" " + architecture + " ") == std::string::npos) {
    Phrase::raise(
        SPK_PROVIDER_UNAVAILABLE,
        {"this build has no code for ", properties.name, " (", architecture,
         "), only for " SPOKERT_ARCHITECTURES ". Build spokert with CMAKE_HIP_ARCHITECTURES=",
         architecture, ", or use CPUExecutionProvider"});
  }
  void* module = nullptr;
  SPK_HIP(hipModuleLoadData, &module, spokert_bundle);
  return module;
}

}  // namespace spokert::rocm

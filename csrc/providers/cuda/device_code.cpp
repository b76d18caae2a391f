#include "providers/cuda/device_code.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <tuple>
#include <vector>

#include "common/error.h"
#include "common/text.h"
#include "providers/cuda/driver.h"
#include "providers/cuda/fatbin.h"
#include "providers/cuda/releases.h"

// The section is the one that nvcc uses, where cuobjdump and wheel auditors look.
asm(".pushsection .nv_fatbin, \"a\"\n"
    ".balign 8\n"
    "spokert_fatbin: .incbin \"" SPOKERT_FATBIN
    "\"\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const char spokert_fatbin[];

namespace spokert::cuda {
namespace {

struct Image {
  bool is_cubin;
  int architecture;
  std::string_view code;

  // A cubin runs on later GPUs of its own major version, and PTX on any later GPU.
  bool runs_on(int gpu) const {
    return architecture <= gpu && (!is_cubin || architecture / 10 == gpu / 10);
  }
  std::string name() const {
    return (is_cubin ? "sm_" : "compute_") + std::to_string(architecture);
  }
};

// Cubins before PTX, and the newest first.
std::vector<Image> embedded_images() {
  fatbin::Header header;
  std::memcpy(&header, spokert_fatbin, sizeof header);
  const char* next = spokert_fatbin + header.header_size;
  const char* const end = next + header.entries_size;
  std::vector<Image> images;
  while (next < end) {
    fatbin::Entry entry{};
    std::memcpy(&entry, next, sizeof entry);
    images.push_back({entry.kind == fatbin::Kind::kCubin,
                      static_cast<int>(entry.architecture),
                      {next + entry.header_size, entry.payload_size}});
    next += entry.header_size + entry.payload_size;
  }
  std::sort(images.begin(), images.end(), [](const Image& a, const Image& b) {
    return std::tie(a.is_cubin, a.architecture) > std::tie(b.is_cubin, b.architecture);
  });
  return images;
}

}  // namespace

// The driver gets one image, not the container: its cubin and PTX formats are documented.
CUmodule load_device_code(int architecture) {
  const std::vector<Image> images = embedded_images();
  for (const Image& image : images) {
    if (!image.runs_on(architecture)) continue;
    const std::string terminated(image.code);
    CUmodule module = nullptr;
    const CUresult result = driver().cuModuleLoadData(&module, terminated.c_str());
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU) continue;  // such as sm_100a code on sm_103
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
      throw Error(SPK_PROVIDER_UNAVAILABLE,
                  "the NVIDIA driver is too old to compile this build's " + image.name() +
                      " code for an sm_" + std::to_string(architecture) +
                      " GPU. Upgrade the driver");
    }
    check(result, "cuModuleLoadData");
    return module;
  }
  throw Error(SPK_PROVIDER_UNAVAILABLE,
              "this build has no code for an sm_" + std::to_string(architecture) + " GPU, only " +
                  join(images, [](const Image& image) { return image.name(); }) + ". " +
                  advice_for(architecture));
}

}  // namespace spokert::cuda

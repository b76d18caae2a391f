// hipBLAS, which not every installation of ROCm has.
#pragma once

#include <memory>
#include <mutex>

#include "providers/gpu/device.h"

namespace spokert::rocm {

// The stream's GPU must be current for each call.
class Blas {
 public:
  static bool is_installed();
  // Whether the sizes fit hipBLAS's 32-bit parameters.
  static bool takes(const gpu::MatrixProducts& products);

  explicit Blas(void* stream);

  void multiply(const gpu::MatrixProducts& products);

 private:
  std::shared_ptr<void> handle_;
  std::mutex mutex_;  // A handle has one workspace.
};

}  // namespace spokert::rocm

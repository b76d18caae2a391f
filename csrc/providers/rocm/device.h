// One session's use of one AMD GPU.
#pragma once

#include <memory>
#include <optional>

#include "providers/gpu/device.h"
#include "providers/rocm/blas.h"
#include "providers/rocm/gemm.h"
#include "providers/rocm/runtime.h"
#include "sdk/options.h"

namespace spokert::rocm {

class Device final : public gpu::Device {
 public:
  static constexpr const char* kBlasOption = "use_hipblas";

  explicit Device(const Options& options);

  void* allocate(size_t size) override;
  void deallocate(void* data) noexcept override;
  void upload(void* to, const void* from_host, size_t size) override;
  void download(void* to_host, const void* from, size_t size) override;

  SpkDevice describe() const override;
  void copy(void* to, const void* from, size_t size) override;
  void* record() override;
  void destroy_event(void* event) noexcept override;
  void order(void* event, void* stream) override;
  void wait(void* event) override;
  void synchronize() override;

  Gpu::Scope enter() const { return Gpu::Scope(gpu_); }

  void* function(const char* name) override;
  void launch(void* function, gpu::Grid grid, void** arguments) override;
  void multiply(const gpu::MatrixProducts& products) override;

 private:
  void transfer(void* to, const void* from, size_t size, CopyKind kind);
  void multiply_without_blas(const gpu::MatrixProducts& products);

  Gpu gpu_;
  // A handle knows its GPU, so it can be destroyed whichever is current.
  std::shared_ptr<void> module_, stream_;
  std::optional<gpu::Launcher<decltype(spk_gemm)>> gemm_;
  std::unique_ptr<Blas> blas_;  // null where it is missing, or not wanted
};

}  // namespace spokert::rocm

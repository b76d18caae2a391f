// One session's use of one NVIDIA GPU.
#pragma once

#include <cublas_v2.h>

#include <mutex>
#include <vector>

#include "providers/cuda/context.h"
#include "providers/gpu/device.h"
#include "sdk/options.h"

namespace spokert::cuda {

class Device final : public gpu::Device {
 public:
  explicit Device(const Options& options);
  ~Device() override;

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

  Context::Scope enter() const { return Context::Scope(context_); }

  void* function(const char* name) override;
  void launch(void* function, gpu::Grid grid, void** arguments) override;
  void multiply(const gpu::MatrixProducts& products) override;

 private:
  Context context_;
  int architecture_;
  Context::Owned<CUmodule> module_;
  Context::Owned<CUstream> stream_;
  Context::Owned<cublasHandle_t> blas_;
  std::mutex blas_mutex_;  // NVIDIA advises against using one handle from two threads at once.

  std::mutex staging_mutex_;
  std::vector<char> staging_ = std::vector<char>(1 << 20);
  size_t staged_ = 0;  // how much of it uploads may still be reading
};

}  // namespace spokert::cuda

// What the GPU operators need of a vendor's runtime. All work goes to one stream, and so happens in
// order. Several threads may use a device at once.
#pragma once

#include "ops/product.h"

namespace spokert::gpu {

struct Grid {
  unsigned blocks, threads;
};

// Y = alpha * A * B + beta * Y for each of `count` matrices, summed in float32. Y is not read if
// beta is zero. No extent is zero.
struct MatrixProducts {
  // Row-major as stored, that is before `gemm` transposes it. Strides count elements.
  template <typename Data>
  struct Matrices {
    Data* data;
    int64_t row_stride, matrix_stride;
  };

  SpkDtype dtype;  // float32 or float16
  ops::Gemm gemm;
  int64_t count;
  Matrices<const void> a, b;
  float beta;
  Matrices<void> y;
};

class Device {
 public:
  static constexpr bool kHasOwnMemory = true;
  static constexpr const char* kDeviceOption = "device_id";

  virtual ~Device() = default;

  // As in spokert/provider.h.
  virtual void* allocate(size_t size) = 0;
  virtual void deallocate(void* data) noexcept = 0;
  virtual void upload(void* to, const void* from_host, size_t size) = 0;
  virtual void download(void* to_host, const void* from, size_t size) = 0;

  // As in its SpkStreamCalls.
  virtual SpkDevice describe() const = 0;
  virtual void copy(void* to, const void* from, size_t size) = 0;
  virtual void* record() = 0;
  virtual void destroy_event(void* event) noexcept = 0;
  virtual void order(void* event, void* stream) = 0;
  virtual void wait(void* event) = 0;
  virtual void synchronize() = 0;

  // The vendor's handle for a kernel of gpu/kernels.h.
  virtual void* function(const char* name) = 0;
  // `arguments` points to each of the kernel's arguments, which are copied before it returns.
  virtual void launch(void* function, Grid grid, void** arguments) = 0;
  virtual void multiply(const MatrixProducts& products) = 0;
};

// A kernel of gpu/kernels.h, which takes exactly the arguments that it is declared with.
template <typename Signature>
class Launcher;

template <typename... Parameters>
class Launcher<void(Parameters...)> {
 public:
  Launcher(Device& device, const char* name) : device_(device), function_(device.function(name)) {}

  void operator()(Grid grid, Parameters... arguments) const {
    void* pointers[] = {&arguments...};
    device_.launch(function_, grid, pointers);
  }

 private:
  Device& device_;
  void* function_;
};

#define SPK_LAUNCHER(device, kernel) ::spokert::gpu::Launcher<decltype(kernel)>(device, #kernel)

}  // namespace spokert::gpu

#include "providers/cuda/device.h"

#include <limits>

#include "providers/cuda/device_code.h"

namespace spokert::cuda {
namespace {

CUdeviceptr address(const void* data) { return reinterpret_cast<CUdeviceptr>(data); }

void check_blas(cublasStatus_t status, const char* function) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(SPK_EXECUTION_FAILED,
              std::string(function) + " failed with " + cublasGetStatusName(status));
}

int blas_int(int64_t extent) {
  if (extent > std::numeric_limits<int>::max()) {
    throw Error(SPK_INVALID_ARGUMENT,
                "a dimension of " + std::to_string(extent) + " is too large for cuBLAS");
  }
  return static_cast<int>(extent);
}

cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

Device::Device(const Options& options) : context_(options.non_negative_int(kDeviceOption, 0)) {
  const Context::Scope scope(context_);
  module_ = context_.own(load_device_code(context_.gpu()), driver().cuModuleUnload);

  CUstream stream = nullptr;
  SPK_CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  stream_ = context_.own(stream, driver().cuStreamDestroy);

  cublasHandle_t blas = nullptr;
  check_blas(cublasCreate(&blas), "cublasCreate");
  blas_ = context_.own(blas, cublasDestroy);
  check_blas(cublasSetStream(blas, stream), "cublasSetStream");
}

void* Device::allocate(size_t size) {
  const Context::Scope scope(context_);
  CUdeviceptr data = 0;
  SPK_CUDA(cuMemAlloc, &data, size);
  return reinterpret_cast<void*>(data);
}

void Device::deallocate(void* data) noexcept {
  context_.clean_up([&] {
    // Queued work may still use the memory, and cuMemFree does not promise to wait for it.
    driver().cuStreamSynchronize(stream_.get());
    driver().cuMemFree(address(data));
  });
}

void Device::upload(void* to, const void* from_host, size_t size) {
  const Context::Scope scope(context_);
  SPK_CUDA(cuMemcpyHtoDAsync, address(to), from_host, size, stream_.get());
  SPK_CUDA(cuStreamSynchronize, stream_.get());
}

void Device::download(void* to_host, const void* from, size_t size) {
  const Context::Scope scope(context_);
  SPK_CUDA(cuMemcpyDtoHAsync, to_host, address(from), size, stream_.get());
  SPK_CUDA(cuStreamSynchronize, stream_.get());
}

void* Device::function(const char* name) {
  const Context::Scope scope(context_);
  CUfunction found = nullptr;
  SPK_CUDA(cuModuleGetFunction, &found, module_.get(), name);
  return found;
}

void Device::launch(void* function, gpu::Grid grid, void** arguments) {
  const Context::Scope scope(context_);
  SPK_CUDA(cuLaunchKernel, static_cast<CUfunction>(function), grid.blocks, 1, 1, grid.threads, 1, 1,
           0, stream_.get(), arguments, nullptr);
}

void Device::multiply(const gpu::MatrixProducts& products) {
  const auto& [dtype, gemm, count, a, b, beta, y] = products;
  const std::lock_guard lock(blas_mutex_);
  const Context::Scope scope(context_);
  // cuBLAS is column-major, so it sees each matrix transposed: ask it for Y' = B' A'.
  check_blas(
      cublasSgemmStridedBatched(
          blas_.get(), operation(gemm.transpose_b), operation(gemm.transpose_a), blas_int(gemm.n),
          blas_int(gemm.m), blas_int(gemm.k), &gemm.alpha, static_cast<const float*>(b.data),
          blas_int(b.row_stride), b.matrix_stride, static_cast<const float*>(a.data),
          blas_int(a.row_stride), a.matrix_stride, &beta, static_cast<float*>(y.data),
          blas_int(y.row_stride), y.matrix_stride, blas_int(count)),
      "cublasSgemmStridedBatched");
}

}  // namespace spokert::cuda

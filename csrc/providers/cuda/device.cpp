#include "providers/cuda/device.h"

#include <cstring>
#include <limits>

#include "providers/cuda/device_code.h"
#include "providers/cuda/releases.h"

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

constexpr int kFirstWithGemmEx = 50;

cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

Device::Device(const Options& options)
    : context_(options.non_negative_int(kDeviceOption, 0)),
      architecture_(architecture_of(context_.gpu())) {
  const Context::Scope scope(context_);
  module_ = context_.own(load_device_code(architecture_), driver().cuModuleUnload);

  CUstream stream = nullptr;
  SPK_CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  stream_ = context_.own(stream, driver().cuStreamDestroy);

  cublasHandle_t blas = nullptr;
  check_blas(cublasCreate(&blas), "cublasCreate");
  blas_ = context_.own(blas, cublasDestroy);
  check_blas(cublasSetStream(blas, stream), "cublasSetStream");
  // Else it may add up the parts of a float16 product in float16.
  check_blas(cublasSetMathMode(blas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
             "cublasSetMathMode");
}

// An upload that a failed run left in the queue still reads `staging_`.
Device::~Device() {
  context_.clean_up([&] { driver().cuStreamSynchronize(stream_.get()); });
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

// A small upload, of tokens or of a shape, comes in the middle of a run. It is made from a copy
// that outlives it, so that the host need not wait for the work that is queued.
void Device::upload(void* to, const void* from_host, size_t size) {
  constexpr size_t kMostStagedBytes = 64 * 1024;
  const Context::Scope scope(context_);
  if (size > kMostStagedBytes) {
    SPK_CUDA(cuMemcpyHtoDAsync, address(to), from_host, size, stream_.get());
    SPK_CUDA(cuStreamSynchronize, stream_.get());
    return;
  }
  const std::lock_guard lock(staging_mutex_);
  if (staged_ + size > staging_.size()) {
    SPK_CUDA(cuStreamSynchronize, stream_.get());
    staged_ = 0;
  }
  void* copy = std::memcpy(&staging_[staged_], from_host, size);
  staged_ += size;
  SPK_CUDA(cuMemcpyHtoDAsync, address(to), copy, size, stream_.get());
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
  const int m = blas_int(gemm.m), n = blas_int(gemm.n), k = blas_int(gemm.k);
  const int lda = blas_int(a.row_stride), ldb = blas_int(b.row_stride),
            ldy = blas_int(y.row_stride);
  const cublasOperation_t on_a = operation(gemm.transpose_a), on_b = operation(gemm.transpose_b);
  const cudaDataType type = dtype == SPK_FLOAT16 ? CUDA_R_16F : CUDA_R_32F;
  const std::lock_guard lock(blas_mutex_);
  const Context::Scope scope(context_);
  // cuBLAS is column-major, so it sees each matrix transposed: ask it for Y' = B' A'.
  if (architecture_ < kFirstWithGemmEx) {
    if (dtype == SPK_FLOAT16)
      refuse("cuBLAS has no float16 products on an sm_", architecture_,
             " GPU. Use a float32 model");
    check_blas(cublasSgemmStridedBatched(
                   blas_.get(), on_b, on_a, n, m, k, &gemm.alpha, static_cast<const float*>(b.data),
                   ldb, b.matrix_stride, static_cast<const float*>(a.data), lda, a.matrix_stride,
                   &beta, static_cast<float*>(y.data), ldy, y.matrix_stride, blas_int(count)),
               "cublasSgemmStridedBatched");
  } else if (count == 1) {
    check_blas(
        cublasGemmEx(blas_.get(), on_b, on_a, n, m, k, &gemm.alpha, b.data, type, ldb, a.data, type,
                     lda, &beta, y.data, type, ldy, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
  } else {
    check_blas(cublasGemmStridedBatchedEx(
                   blas_.get(), on_b, on_a, n, m, k, &gemm.alpha, b.data, type, ldb,
                   b.matrix_stride, a.data, type, lda, a.matrix_stride, &beta, y.data, type, ldy,
                   y.matrix_stride, blas_int(count), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
               "cublasGemmStridedBatchedEx");
  }
}

}  // namespace spokert::cuda

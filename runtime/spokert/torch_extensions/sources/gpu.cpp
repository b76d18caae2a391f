#include "gpu.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/ops/zeros.h>
#include <c10/cuda/CUDAGuard.h>

#include "gemm.h"
#include "kernels.h"

namespace spokert::gpu {
namespace {

// Replaces the matrix by a contiguous copy if cuBLAS cannot read it in place.
Operand operand_of(at::Tensor& matrix) {
  const auto describe = [&] {
    return as_operand(matrix.const_data_ptr(), matrix.size(0), matrix.size(1), matrix.stride(0),
                      matrix.stride(1));
  };
  if (!describe()) matrix = matrix.contiguous();
  return describe().value();
}

}  // namespace

bool unscale(c10::Device device, const Spans& spans, float scale) {
  const c10::cuda::CUDAGuard guard(device);
  const at::Tensor found = at::zeros({1}, at::device(device).dtype(at::kInt));
  C10_CUDA_CHECK(
      launch_unscale(spans, scale, found.data_ptr<int>(), c10::cuda::getCurrentCUDAStream()));
  return found.item<int>() != 0;
}

void zero(c10::Device device, const Spans& spans) {
  const c10::cuda::CUDAGuard guard(device);
  C10_CUDA_CHECK(launch_zero(spans, c10::cuda::getCurrentCUDAStream()));
}

void gemm(at::Tensor a, at::Tensor b, const at::Tensor& c) {
  const c10::cuda::CUDAGuard guard(c.device());
  const Operand left = operand_of(a), right = operand_of(b);
  // PyTorch binds this handle to the current stream at each call. The copies above may be freed
  // before the product runs, since their memory is reused only in the order of that stream.
  const cublasHandle_t handle = at::cuda::getCurrentCUDABlasHandle();
  const cudaDataType type = c.scalar_type() == at::kHalf ? CUDA_R_16F : CUDA_R_32F;
  const cublasStatus_t status =
      multiply(handle, type, left, right, c.data_ptr(), a.size(0), b.size(1), a.size(1));
  TORCH_CHECK(status == CUBLAS_STATUS_SUCCESS, "cublasGemmEx: ", cublasGetStatusName(status));
}

}  // namespace spokert::gpu

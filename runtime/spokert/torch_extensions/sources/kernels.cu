#include "batch.h"
#include "kernels.h"

namespace spokert {
namespace {

template <typename Operation>
__global__ void __launch_bounds__(kThreads) multi_tensor(const Batch batch, Operation operation) {
  run_thread(batch, operation, blockIdx.x, threadIdx.x);
}

template <typename Operation>
cudaError_t launch(const Spans& spans, Operation operation, cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  for_each_batch(spans, [&](const Batch& batch, int blocks) {
    if (status != cudaSuccess) return;
    multi_tensor<<<blocks, kThreads, 0, stream>>>(batch, operation);
    status = cudaGetLastError();
  });
  return status;
}

}  // namespace

cudaError_t launch_unscale(const Spans& spans, float scale, int* found, cudaStream_t stream) {
  return launch(spans, Unscale{scale, found}, stream);
}

cudaError_t launch_zero(const Spans& spans, cudaStream_t stream) {
  return launch(spans, Zero{}, stream);
}

}  // namespace spokert

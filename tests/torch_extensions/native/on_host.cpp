// The extensions' CUDA code on the host. The kernels have no barrier, so threads run in turn.
#include "batch.h"
#include "doubles/blas.h"
#include "gemm.h"

namespace {

using namespace spokert;

// Returns the number of launches.
template <typename Operation>
int run(const Span* spans, int count, Operation operation) {
  int launches = 0;
  for_each_batch(Spans(spans, spans + count), [&](const Batch& batch, int blocks) {
    ++launches;
    for (int block = 0; block < blocks; ++block) {
      for (int thread = 0; thread < kThreads; ++thread) run_thread(batch, operation, block, thread);
    }
  });
  return launches;
}

struct Matrix {
  void* data;
  int64_t bytes, rows, columns, row_stride, column_stride;
};

void* upload(const Matrix& matrix) {
  doubles::Memory& memory = doubles::gpu().memory;
  void* data = memory.allocate(matrix.bytes);
  memory.set_accessible(true);
  return memcpy(data, matrix.data, matrix.bytes);
}

std::optional<Operand> upload_operand(const Matrix& matrix) {
  return as_operand(upload(matrix), matrix.rows, matrix.columns, matrix.row_stride,
                    matrix.column_stride);
}

}  // namespace

extern "C" {

int unscale(const Span* spans, int count, float scale, int* found) {
  return run(spans, count, Unscale{scale, found});
}

int zero(const Span* spans, int count) { return run(spans, count, Zero{}); }

// Returns cuBLAS's status, or -1 if an operand would have to be copied.
int gemm(const Matrix* a, const Matrix* b, const Matrix* c, bool half) {
  doubles::reset();
  doubles::Gpu& gpu = doubles::gpu();
  gpu.context_references = doubles::context_depth() = 1;
  auto* stream = gpu.create<doubles::Stream>();
  auto* handle = gpu.create<doubles::Handle>();
  handle->stream = stream;
  const auto left = upload_operand(*a), right = upload_operand(*b);
  if (!left || !right) return -1;
  void* product = upload(*c);
  const int status = multiply(handle, half ? CUDA_R_16F : CUDA_R_32F, *left, *right, product,
                              a->rows, b->columns, a->columns);
  gpu.finish(*stream);
  gpu.memory.set_accessible(true);
  memcpy(c->data, product, c->bytes);
  return status;
}

}  // extern "C"

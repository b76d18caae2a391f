// A double of libcublas. Names, signatures and codes are those of cublas_api.h.
#include "blas.h"

using namespace doubles;

namespace {

enum Status {
  kSuccess = 0,
  kNotInitialized = 1,
  kInvalidValue = 7,
  kArchMismatch = 8,
  kInternalError = 14,
  kNotSupported = 15
};
constexpr int kComputeInFloat = 68, kDefaultAlgorithm = -1;

template <typename Body>
int with_handle(const char* function, void* handle, Body body) {
  const Entry entry(function);
  if (entry.must_fail()) return kInternalError;
  Handle* found = gpu().find<Handle>(handle);
  if (!found || !gpu().has_context()) return entry.misuse("no handle or context", kNotInitialized);
  return body(entry, *found);
}

int enqueue_mixed(const char* function, void* handle, const Product& product, int compute,
                  int algorithm) {
  return with_handle(function, handle, [&](const Entry& entry, Handle& found) -> int {
    const int type = product.a.type;
    if (gpu().architecture < 50) return entry.misuse("it needs sm_50", kArchMismatch);
    if ((type != kFloat && type != kHalf) || product.b.type != type || product.c.type != type ||
        compute != kComputeInFloat || algorithm != kDefaultAlgorithm) {
      return entry.misuse("types or an algorithm that the double lacks", kNotSupported);
    }
    return enqueue(entry, found, kInvalidValue, product);
  });
}

}  // namespace

extern "C" {

const char* cublasGetStatusName(int status) {
  return status == kInternalError ? "CUBLAS_STATUS_INTERNAL_ERROR" : "<unknown>";
}

int cublasCreate_v2(void** handle) {
  const Entry entry(__func__);
  if (entry.must_fail()) return kInternalError;
  if (!gpu().has_context()) return entry.misuse("no current context", kNotInitialized);
  *handle = gpu().create<Handle>();
  return kSuccess;
}

int cublasDestroy_v2(void* handle) {
  return with_handle(__func__, handle, [&](const Entry&, Handle&) {
    gpu().objects.erase(handle);
    return kSuccess;
  });
}

int cublasSetStream_v2(void* handle, void* stream) {
  return with_handle(__func__, handle, [&](const Entry&, Handle& found) {
    found.stream = stream;
    return kSuccess;
  });
}

int cublasSgemmStridedBatched(void* handle, int transa, int transb, int m, int n, int k,
                              const float* alpha, const float* a, int lda, long long stride_a,
                              const float* b, int ldb, long long stride_b, const float* beta,
                              float* c, int ldc, long long stride_c, int matrices) {
  return with_handle(__func__, handle, [&](const Entry& entry, Handle& found) {
    return enqueue(entry, found, kInvalidValue,
                   {{a, kFloat, transa != 0, m, k, lda, stride_a},
                    {b, kFloat, transb != 0, k, n, ldb, stride_b},
                    {c, kFloat, false, m, n, ldc, stride_c},
                    *alpha,
                    *beta,
                    matrices});
  });
}

int cublasGemmEx(void* handle, int transa, int transb, int m, int n, int k, const float* alpha,
                 const void* a, int a_type, int lda, const void* b, int b_type, int ldb,
                 const float* beta, void* c, int c_type, int ldc, int compute, int algorithm) {
  return enqueue_mixed(__func__, handle,
                       {{a, a_type, transa != 0, m, k, lda, 0},
                        {b, b_type, transb != 0, k, n, ldb, 0},
                        {c, c_type, false, m, n, ldc, 0},
                        *alpha,
                        *beta,
                        1},
                       compute, algorithm);
}

int cublasGemmStridedBatchedEx(void* handle, int transa, int transb, int m, int n, int k,
                               const float* alpha, const void* a, int a_type, int lda,
                               long long stride_a, const void* b, int b_type, int ldb,
                               long long stride_b, const float* beta, void* c, int c_type, int ldc,
                               long long stride_c, int matrices, int compute, int algorithm) {
  return enqueue_mixed(__func__, handle,
                       {{a, a_type, transa != 0, m, k, lda, stride_a},
                        {b, b_type, transb != 0, k, n, ldb, stride_b},
                        {c, c_type, false, m, n, ldc, stride_c},
                        *alpha,
                        *beta,
                        matrices},
                       compute, algorithm);
}

int cublasSetMathMode(void* handle, int) {
  return with_handle(__func__, handle, [](const Entry&, Handle&) { return kSuccess; });
}

}  // extern "C"

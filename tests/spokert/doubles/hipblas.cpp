// A double of libhipblas.so.0. Names, signatures and codes are those of ROCm 5's hipblas.h.
#include <cstdint>

#include "blas.h"

using namespace doubles;

namespace {

enum Status { kSuccess = 0, kInvalidValue = 3, kInternalError = 6, kNotSupported = 7 };
constexpr int kAsStored = 111, kTransposed = 112, kReal16 = 150, kReal32 = 151, kDefault = 160;

bool is_operation(int code) { return code == kAsStored || code == kTransposed; }

template <typename Body>
int call(const char* function, void* handle, Body body) {
  const Entry entry(function);
  Handle* found = gpu().find<Handle>(handle);
  if (entry.must_fail()) return kInternalError;
  return found ? body(entry, *found) : entry.misuse("a bad handle", kInvalidValue);
}

}  // namespace

extern "C" {

int hipblasCreate(void** handle) {
  const Entry entry(__func__);
  if (!entry.must_fail()) *handle = gpu().create<Handle>();
  return entry.must_fail() ? kInternalError : kSuccess;
}

int hipblasDestroy(void* handle) {
  return call(__func__, handle, [&](const Entry&, Handle&) {
    gpu().objects.erase(handle);
    return kSuccess;
  });
}

int hipblasSetStream(void* handle, void* stream) {
  return call(__func__, handle, [&](const Entry&, Handle& found) {
    found.stream = stream;
    return kSuccess;
  });
}

int hipblasGemmStridedBatchedEx(void* handle, int transa, int transb, int m, int n, int k,
                                const float* alpha, const void* a, int a_type, int lda,
                                int64_t stride_a, const void* b, int b_type, int ldb,
                                int64_t stride_b, const float* beta, void* c, int c_type, int ldc,
                                int64_t stride_c, int count, int computed, int algorithm) {
  return call(__func__, handle, [&](const Entry& entry, Handle& found) -> int {
    if ((a_type != kReal16 && a_type != kReal32) || b_type != a_type || c_type != a_type ||
        computed != kReal32 || algorithm != kDefault) {
      return entry.misuse("types or an algorithm that the double lacks", kNotSupported);
    }
    if (!is_operation(transa) || !is_operation(transb))
      return entry.misuse("a bad operation", kInvalidValue);
    const int type = a_type == kReal16 ? kHalf : kFloat;
    const Operand left{a, type, transa == kTransposed, m, k, lda, stride_a};
    const Operand right{b, type, transb == kTransposed, k, n, ldb, stride_b};
    const Operand out{c, type, false, m, n, ldc, stride_c};
    return enqueue(entry, found, kInvalidValue, {left, right, out, *alpha, *beta, count});
  });
}

}  // extern "C"

// A double of libhipblas.so.0. Names, signatures and codes are those of ROCm 5's hipblas.h.
#include <algorithm>
#include <cstdint>

#include "gpu.h"

using namespace doubles;

namespace {

enum Status { kSuccess = 0, kInvalidValue = 3, kInternalError = 6, kNotSupported = 7 };
constexpr int kAsStored = 111, kTransposed = 112, kReal16 = 150, kReal32 = 151, kDefault = 160;

struct BlasHandle : Object {
  Stream* stream = nullptr;
};

// Column-major matrices. The extents are those after the operation.
struct Batch {
  const void* data;
  int type, operation;
  int64_t rows, columns, leading, stride;

  int64_t offset(int64_t matrix, int64_t row, int64_t column) const {
    if (operation == kTransposed) std::swap(row, column);
    return matrix * stride + column * leading + row;
  }
  float get(int64_t at) const {
    return type == kReal16 ? float(static_cast<const _Float16*>(data)[at])
                           : static_cast<const float*>(data)[at];
  }
  void set(int64_t at, float value) const {
    if (type == kReal16) {
      static_cast<_Float16*>(const_cast<void*>(data))[at] = value;
    } else {
      static_cast<float*>(const_cast<void*>(data))[at] = value;
    }
  }
  bool is_valid(int count) const {
    const int64_t elements = offset(count - 1, rows - 1, columns - 1) + 1;
    return (operation == kAsStored || operation == kTransposed) &&
           leading >= (operation == kAsStored ? rows : columns) &&
           gpu().memory.holds(data, elements * (type == kReal16 ? 2 : 4));
  }
};

void multiply(const Batch& a, const Batch& b, const Batch& c, int count, float alpha, float beta) {
  for (int64_t i = 0; i < count * c.rows * c.columns; ++i) {
    const int64_t row = i % c.rows, column = i / c.rows % c.columns,
                  matrix = i / c.rows / c.columns;
    double sum = 0;
    for (int64_t k = 0; k < a.columns; ++k) {
      sum += a.get(a.offset(matrix, row, k)) * b.get(b.offset(matrix, k, column));
    }
    const int64_t at = c.offset(matrix, row, column);
    c.set(at, alpha * sum + (beta == 0 ? 0 : beta * c.get(at)));
  }
}

template <typename Body>
int call(const char* function, void* handle, Body body) {
  const Entry entry(function);
  BlasHandle* found = gpu().find<BlasHandle>(handle);
  if (entry.must_fail()) return kInternalError;
  return found ? body(entry, *found) : entry.misuse("a bad handle", kInvalidValue);
}

}  // namespace

extern "C" {

int hipblasCreate(void** handle) {
  const Entry entry(__func__);
  if (!entry.must_fail()) *handle = gpu().create<BlasHandle>();
  return entry.must_fail() ? kInternalError : kSuccess;
}

int hipblasDestroy(void* handle) {
  return call(__func__, handle, [&](const Entry&, BlasHandle&) {
    gpu().objects.erase(handle);
    return kSuccess;
  });
}

int hipblasSetStream(void* handle, void* stream) {
  return call(__func__, handle, [&](const Entry&, BlasHandle& found) {
    found.stream = gpu().find<Stream>(stream);
    return kSuccess;
  });
}

int hipblasGemmStridedBatchedEx(void* handle, int transa, int transb, int m, int n, int k,
                                const float* alpha, const void* a, int a_type, int lda,
                                int64_t stride_a, const void* b, int b_type, int ldb,
                                int64_t stride_b, const float* beta, void* c, int c_type, int ldc,
                                int64_t stride_c, int count, int computed, int algorithm) {
  return call(__func__, handle, [&](const Entry& entry, BlasHandle& found) -> int {
    if ((a_type != kReal16 && a_type != kReal32) || b_type != a_type || c_type != a_type ||
        computed != kReal32 || algorithm != kDefault) {
      return entry.misuse("types or an algorithm that the double lacks", kNotSupported);
    }
    const Batch left{a, a_type, transa, m, k, lda, stride_a};
    const Batch right{b, b_type, transb, k, n, ldb, stride_b};
    const Batch out{c, c_type, kAsStored, m, n, ldc, stride_c};
    if (std::min({m, n, k, count}) < 1 || !found.stream || !left.is_valid(count) ||
        !right.is_valid(count) || !out.is_valid(count)) {
      return entry.misuse("a bad size, pointer or stream", kInvalidValue);
    }
    found.stream->queue.push_back(
        [=, alpha = *alpha, beta = *beta] { multiply(left, right, out, count, alpha, beta); });
    return kSuccess;
  });
}

}  // extern "C"

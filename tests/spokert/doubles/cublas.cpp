// A double of libcublas. Names, signatures and codes are those of cublas_api.h.
#include <algorithm>

#include "common/half.h"
#include "gpu.h"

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
enum DataType { kFloat = 0, kHalf = 2 };
constexpr int kComputeInFloat = 68, kDefaultAlgorithm = -1;

struct Handle : Object {
  void* stream = nullptr;
};

// A batch of column-major matrices, each rows x columns once it is transposed as asked.
struct Operand {
  const void* data;
  int type;
  bool transposed;
  long long rows, columns, leading, stride;

  size_t element_size() const { return type == kHalf ? 2 : 4; }
  long long offset(int matrix, int row, int column) const {
    return matrix * stride + (transposed ? column + row * leading : row + column * leading);
  }
  float at(long long offset) const {
    return type == kHalf ? spokert::widen_half(static_cast<const uint16_t*>(data)[offset])
                         : static_cast<const float*>(data)[offset];
  }
  void set(long long offset, float value) const {
    if (type == kHalf) {
      static_cast<uint16_t*>(const_cast<void*>(data))[offset] = spokert::narrow_to_half(value);
    } else {
      static_cast<float*>(const_cast<void*>(data))[offset] = value;
    }
  }
  bool has_valid_leading_dimension() const {
    return leading >= std::max(1LL, transposed ? columns : rows);
  }
  bool is_on_device(int matrices) const {
    if (rows == 0 || columns == 0) return true;
    return reinterpret_cast<uintptr_t>(data) % element_size() == 0 &&
           gpu().memory.holds(data,
                              (offset(matrices - 1, rows - 1, columns - 1) + 1) * element_size());
  }
};

struct Product {
  Operand a, b, c;
  float alpha, beta;
  int matrices;
};

template <typename Body>
int with_handle(const char* function, void* handle, Body body) {
  const Entry entry(function);
  if (entry.must_fail()) return kInternalError;
  Handle* found = gpu().find<Handle>(handle);
  if (!found || !gpu().has_context()) return entry.misuse("no handle or context", kNotInitialized);
  return body(entry, *found);
}

// A band of A's rows at a time, whose sums fit in vector registers.
void multiply(const Product& product, int matrix) {
  constexpr int kBand = 32;
  const auto& [a, b, c, alpha, beta, matrices] = product;
  const int depth = a.columns;
  std::vector<float> left(size_t{kBand} * depth), right(c.columns * depth);
  for (size_t i = 0; i < right.size(); ++i) right[i] = b.at(b.offset(matrix, i % depth, i / depth));
  for (int first = 0; first < c.rows; first += kBand) {
    const int rows = std::min<int>(kBand, c.rows - first);
    for (int row = 0; row < rows; ++row) {
      for (int i = 0; i < depth; ++i)
        left[i * kBand + row] = a.at(a.offset(matrix, first + row, i));
    }
    for (long long column = 0; column < c.columns; ++column) {
      float sums[kBand] = {};
      for (int i = 0; i < depth; ++i) {
#pragma GCC unroll 32
        for (int row = 0; row < kBand; ++row)
          sums[row] += left[i * kBand + row] * right[column * depth + i];
      }
      for (int row = 0; row < rows; ++row) {
        const long long at = c.offset(matrix, first + row, column);
        c.set(at, alpha * sums[row] + (beta == 0 ? 0 : beta * c.at(at)));  // C may be garbage.
      }
    }
  }
}

int enqueue(const Entry& entry, const Handle& handle, const Product& product) {
  if (std::min({product.c.rows, product.c.columns, product.a.columns}) < 0 ||
      product.matrices < 0) {
    return entry.misuse("a negative size", kInvalidValue);
  }
  for (const Operand& operand : {product.a, product.b, product.c}) {
    if (!operand.has_valid_leading_dimension() || !operand.is_on_device(product.matrices)) {
      return entry.misuse("a bad leading dimension or pointer", kInvalidValue);
    }
  }
  Stream* stream = gpu().find<Stream>(handle.stream);
  if (!stream) return entry.misuse("no stream", kInvalidValue);
  stream->queue.push_back([product] {
    for (int i = 0; i < product.matrices; ++i) multiply(product, i);
  });
  return kSuccess;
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
    return enqueue(entry, found, product);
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
    return enqueue(entry, found,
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

// MatMul, Gemm, and Linear, which is a product with weights and its epilogue.
#include <algorithm>

#include "ops/product.h"
#include "providers/cpu/combine.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/gemm.h"

namespace spokert::cpu {
namespace {

// Packs a vector, a matrix or a batch of matrices.
auto packer(Device& device, const Node& node) {
  return [&device, transposed = node.flag("transB")](const SpkTensor& b, const Allocate& allocate) {
    Shape shape = shape_of(b);
    if (shape.size() < 2) shape = {element_count(shape), 1};
    const auto last_two = shape.end() - 2;
    return pack(device,
                {static_cast<const float*>(b.data), element_count({shape.begin(), last_two}),
                 last_two[transposed], last_two[!transposed], transposed},
                allocate);
  };
}

// Turns A B, which y holds, into alpha A B + beta C.
template <typename T>
void scale_and_add(const Call& call, const ops::Product& work, T* y) {
  const T alpha = work.gemm.alpha, beta = work.beta;
  if (work.bias) {
    combine(*work.bias, call.input<T>(2), y, y, [=](T c, T sum) { return alpha * sum + beta * c; });
  } else if (alpha != 1) {
    std::transform(y, y + element_count(work.shape), y, [=](T sum) { return alpha * sum; });
  }
}

const float* row_major_a(const Call& call, const ops::Gemm& gemm) {
  const float* a = call.input<float>(0);
  if (!a || !gemm.transpose_a) return a;
  float* rows = call.scratch<float>(call.shape(0));
  const int64_t size = gemm.m * gemm.k, count = element_count(call.shape(0));
  for (int64_t at = 0; at < count; at += size) {
    pack_panel({a + at, 1, gemm.m, gemm.k, true}, 0, gemm.k, rows + at);
  }
  return rows;
}

Kernel float_product(Device& device, const Node& node) {
  const auto run = [&device, op = ops::ProductOp(node)](const Call& call, const Panels& b) {
    const ops::Product work = op.resolve(call);
    const ops::Gemm& gemm = work.gemm;
    float* y = call.output<float>(0, work.shape);
    if (!y) return;
    const auto dense = dense_rows(row_major_a(call, gemm), gemm.k, gemm.m * gemm.k);
    const auto find_rows = [&](int64_t matrix, int64_t first, int64_t count, const float** starts) {
      dense(work.batch.offsets(matrix).first, first, count, starts);
    };
    const auto b_index = [&](int64_t matrix) { return work.batch.offsets(matrix).second; };
    multiply(device, {work.batch.count,
                      gemm.m,
                      find_rows,
                      {{0, gemm.k}},
                      b,
                      y,
                      gemm.n,
                      gemm.m * gemm.n,
                      {},
                      b_index});
    scale_and_add(call, work, y);
  };
  return with_weights(device, node, packer(device, node), run);
}

// For the other types. T is unsigned for integers, whose sums wrap.
template <typename T>
Kernel plain_product(Device& device, const Node& node) {
  return [&device, op = ops::ProductOp(node)](const Call& call) {
    const ops::Product work = op.resolve(call);
    const ops::Gemm& g = work.gemm;
    T* y = call.output<T>(0, work.shape);
    if (!y) return;
    device.pool.for_ranges(work.batch.count * g.m, g.n * g.k, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto [in_a, in_b] = work.batch.offsets(i / g.m);
        const T *a = call.input<T>(0) + in_a * g.m * g.k, *b = call.input<T>(1) + in_b * g.k * g.n;
        T* sums = y + i * g.n;
        std::fill_n(sums, g.n, T{});
        for (int64_t k = 0, row = i % g.m; k < g.k; ++k) {
          const T factor = a[g.transpose_a ? k * g.m + row : row * g.k + k];
          for (int64_t n = 0; n < g.n; ++n) {
            sums[n] += factor * b[g.transpose_b ? n * g.k + k : k * g.n + n];
          }
        }
      }
    });
    if constexpr (std::is_floating_point_v<T>) scale_and_add(call, work, y);
  };
}

// With one row, each weight is read once, and packing would only double the time and the memory.
Kernel unpacked_linear(Device& device, const Node& node) {
  return [&device, activation = ops::fused_activation(node)](const Call& call) {
    const ops::Linear work = ops::resolve_linear(call, true);
    const float *a = call.input<float>(0), *b = call.input<float>(1);
    compute_output(device, call, work.shape, activation, [&](const simd::Epilogue& last, float* y) {
      device.pool.for_ranges(work.columns, work.depth, [&](int64_t begin, int64_t end) {
        for (int64_t row = 0; row < work.rows; ++row) {
          device.simd.dot(a + row * work.depth, b + begin * work.depth, work.depth, work.depth,
                          end - begin, y + row * work.columns + begin);
        }
      });
      finish_rows(device, last, work.rows, work.columns, y);
    });
  };
}

Kernel linear(Device& device, const Node& node) {
  const bool transposed = node.flag("transB");
  const SpkTensor& a = node.input(0);
  const auto is_one = [](int64_t extent) { return extent == 1; };
  if (transposed && a.rank > 0 && std::all_of(a.shape, a.shape + a.rank - 1, is_one)) {
    return unpacked_linear(device, node);
  }
  const auto run = [&device, transposed, activation = ops::fused_activation(node)](
                       const Call& call, const Panels& b) {
    const ops::Linear work = ops::resolve_linear(call, transposed);
    compute_output(device, call, work.shape, activation, [&](const simd::Epilogue& last, float* y) {
      multiply(device, {1,
                        work.rows,
                        dense_rows(call.input<float>(0), work.depth, 0),
                        {{0, work.depth}},
                        b,
                        y,
                        work.columns,
                        0,
                        last});
    });
  };
  return with_weights(device, node, packer(device, node), run);
}

}  // namespace

Operators products_operators() {
  return {
      {{"spokert.Linear", 1, 1, "T T T? T? -> T", kFloat32}, linear},
      {{"Gemm", 7, 29, "T T T? -> T", kFloat32}, float_product},
      {{"Gemm", 7, 29, "T T T? -> T", kFloat64}, plain_product<double>},
      {{"MatMul", 1, 13, "T T -> T", kFloat32}, float_product},
      {{"MatMul", 1, 13, "T T -> T", kFloat64}, plain_product<double>},
      {{"MatMul", 9, 13, "T T -> T", kInt32 | dtype_set(SPK_UINT32)}, plain_product<uint32_t>},
      {{"MatMul", 9, 13, "T T -> T", kInt64 | dtype_set(SPK_UINT64)}, plain_product<uint64_t>},
  };
}

}  // namespace spokert::cpu

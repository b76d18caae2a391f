// Gemm and MatMul, both reduced to a batch of matrix products.
#pragma once

#include <optional>

#include "ops/broadcast.h"
#include "sdk/call.h"
#include "sdk/node.h"

namespace spokert::ops {

// Y (m x n) = alpha * A (m x k) * B (k x n). All are dense and row-major; a transposed operand is
// stored the other way round.
struct Gemm {
  int64_t m, n, k;
  bool transpose_a, transpose_b;
  float alpha;
};

// One run's work: Y = gemm(A, B) + beta * C, for each matrix of the batch.
struct Product {
  Gemm gemm;
  Broadcast batch;  // counts whole matrices
  Shape shape;
  float beta;
  std::optional<Broadcast> bias;  // C, as the first operand, over Y; empty if C plays no part
};

class ProductOp {
 public:
  // Takes a Gemm or a MatMul node. MatMul is the case in which every attribute has its default.
  explicit ProductOp(const Node& node);

  // Throws if the inputs' shapes do not fit together.
  Product resolve(const Call& call) const;

 private:
  void check_ranks(const Shape& a, const Shape& b) const;

  bool a_is_matrix_, b_is_matrix_;
  bool transpose_a_, transpose_b_;
  float alpha_, beta_;
};

}  // namespace spokert::ops

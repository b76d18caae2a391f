// The steps that several operators are made of. Each does nothing where its output is empty.
#pragma once

#include <array>
#include <functional>

#include "gpu/elements.h"
#include "ops/strided.h"
#include "providers/gpu/launch.h"

namespace spokert::gpu {

// One that is left out is zero.
using Operands = std::array<SpkTensor, kMaxOperands>;

class Primitives {
 public:
  explicit Primitives(Device& device);

  // The operands broadcast to `shape`.
  void map(bool on_host, Operation operation, const Activation& activation,
           const Operands& operands, const Shape& shape, Output y) const;
  void copy(bool on_host, const ops::StridedCopy& copy, SpkDtype dtype, const void* x,
            void* y) const;
  // `bits` holds an element in its first bytes.
  void fill(bool on_host, int64_t count, SpkDtype dtype, int64_t bits, void* y) const;
  // As Device's, but the inner dimension may be zero.
  void multiply(const Call& call, MatrixProducts products) const;

  // Makes output 0 of a node whose inputs 2 and 3 are a bias and a residual. Unless it is empty,
  // `compute` writes sums of `shape`. One kernel then adds both, and applies the activation.
  void layer(const Call& call, const Shape& shape, const Activation& activation,
             const std::function<void(void* sums)>& compute) const;

 private:
  Device& device_;
  Elementwise<decltype(spk_map_reals), map_real> map_reals_;
  Elementwise<decltype(spk_map_integers), map_integer> map_integers_;
  Elementwise<decltype(spk_copy), copy_unit> copy_;
  Elementwise<decltype(spk_fill), fill_unit> fill_;
};

}  // namespace spokert::gpu

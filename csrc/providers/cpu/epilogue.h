// What Conv and Linear do to their sums: add a bias and a residual, and apply an activation.
#pragma once

#include <functional>

#include "ops/layers.h"
#include "providers/cpu/device.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {

// Makes output 0 of a node whose inputs 2 and 3 are a bias and a residual. Unless it is empty,
// `compute` fills a tensor of `shape`, whose last axis is the bias's.
void compute_output(const Device& device, const Call& call, const Shape& shape,
                    const Activation& activation,
                    const std::function<void(const simd::Epilogue&, float* y)>& compute);

// The epilogue of the part of a result that starts at a column, and at an offset.
inline simd::Epilogue advanced(simd::Epilogue epilogue, int64_t column, int64_t offset) {
  if (epilogue.bias) epilogue.bias += column;
  if (epilogue.residual) epilogue.residual += offset;
  return epilogue;
}

// Applies the epilogue to sums that are already in memory.
void finish_rows(const Device& device, const simd::Epilogue& epilogue, int64_t rows,
                 int64_t columns, float* y);

}  // namespace spokert::cpu

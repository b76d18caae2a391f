// The loops over 8-bit integers that are compiled once for each instruction set.
//
// As in kernels.h, only plain data crosses this interface.
#pragma once

#include <cstdint>

#include "common/activation.h"

namespace spokert::cpu::simd {

// A step is this many neighbours along the depth, which one 32-bit lane multiplies at once.
constexpr int64_t kStep = 4;
constexpr int64_t kMostIntegerRows = 96;

// Weights that were taken out of a panel, because a 16-bit sum might overflow with them.
struct Spill {
  int8_t weights[32];
  int32_t step, column;
};

// `panel_width` columns of weights, as [step, column, kStep], padded with zeros.
struct IntegerPanel {
  int8_t* weights;
  int64_t run;          // how many steps may be added up in 16 bits
  const Spill* spills;  // in the order of their columns
  int64_t spill_count;
};

// How bytes stand for numbers: x = (code - zero) * scale.
struct Quantization {
  float scale;
  int32_t zero;
  bool is_signed;
};

// Up to kMostIntegerRows rows of A times some panels. What it has for each column is padded to
// whole panels.
struct IntegerBlock {
  enum Output { kSums, kFloats, kBytes };

  const uint8_t* const* rows;  // Each may be read up to the end of its last step.
  int64_t row_count, steps;
  const IntegerPanel* panels;
  int64_t columns;
  // sum = offset + row . column - weight_zero * row_sum. The last two may both be null.
  const int32_t *offsets, *weight_zeros, *row_sums;

  // kFloats are activation(sum * scale + bias + residual), and the residual may be null. kBytes
  // are rounded from sum * scale + bias, within the activation's bounds, and then `zero` is added.
  Output output;
  const float *scales, *bias, *residual;
  Activation activation;
  int32_t zero;
  void* y;
  int64_t y_stride;
};

struct IntegerKernels {
  int64_t panel_width;
  bool takes_signed;  // whether the rows of A are int8, and not uint8

  // Sets the panel's run, and moves weights to `spills`, which has room for four in each step.
  // It is null where the instructions add up in 32 bits.
  void (*prevent_overflow)(IntegerPanel& panel, int64_t steps, Spill* spills);
  void (*multiply)(const IntegerBlock& block);

  void (*dequantize)(const uint8_t* x, Quantization from, int64_t count, float* y);
  // The quantised sum of two dequantised tensors, which is at least `lowest` before it is rounded.
  void (*add)(const uint8_t* a, Quantization from_a, const uint8_t* b, Quantization from_b,
              float lowest, int64_t count, Quantization to, uint8_t* y);
};

extern const IntegerKernels kBaselineIntegers, kAvx2Integers, kAvx512VnniIntegers,
    kDotProductIntegers;

}  // namespace spokert::cpu::simd

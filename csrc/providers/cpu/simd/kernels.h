// The float32 loops that are compiled once for each instruction set.
//
// Only plain data crosses this interface. An inline function that both sides used would be compiled
// for each instruction set, and the linker might keep a copy that the CPU cannot run.
#pragma once

#include <cstdint>

#include "common/activation.h"

namespace spokert::cpu::simd {

// Makes a result activation(sum + bias + residual). Either pointer may be null.
struct Epilogue {
  const float* bias;      // one for each column or channel
  const float* residual;  // laid out as the result is
  Activation activation;
};

// A stretch of a row of A. A convolution's row is one for each line of its window.
struct Span {
  int64_t offset, length;
};

// Some rows of A times some panels of B, over part of their depth. A panel is `panel_width`
// columns, row-major. The last may be narrower, and is padded with zeros to whole vectors.
struct Block {
  const float* const* rows;
  int64_t row_count;
  const Span* spans;
  int64_t span_count;
  const float* panels;
  int64_t columns, panel_depth;
  int64_t first_k, depth;  // the rows of each panel that the spans meet
  const float* upcoming;   // the same place in the panels that come next, to be prefetched
  float* y;
  int64_t y_stride;
  Epilogue epilogue;
};

// Neighbouring output pixels, channels-last, whose windows have the same taps inside the input.
struct Run {
  struct Tap {
    int64_t weight, input;  // offsets
  };
  const float* x;
  const Tap* taps;
  int64_t tap_count, pixels, pixel_stride, channels;
  float* y;
};

// Winograd's F(m x m, 3 x 3) turns a tile of (m + 2)^2 pixels into as many planes, `plane` apart.
struct Winograd {
  // `taps` is nine planes of `count` weights, a multiple of `lanes`.
  void (*weights)(const float* taps, int64_t count, float* planes, int64_t plane);
  void (*input)(const float* const* pixels, int64_t channels, float* planes, int64_t plane);
  // Writes the first `rows` x `columns` pixels of the tile.
  void (*output)(const float* planes, int64_t plane, int64_t channels, const Epilogue& epilogue,
                 int64_t rows, int64_t columns, int64_t row_stride, float* y);
};

// `panel_width` columns of weights (code - zero) * scale, with a scale and a zero for each block of
// each column. A block is a multiple of 16 deep, and a word's first code is in its lowest bits.
struct CodePanel {
  const uint32_t* words;        // as [word, column]
  const float *scales, *zeros;  // as [block, column]; null zeros are in the middle of the range
  int64_t bits, block_size, blocks;
};

struct Kernels {
  int64_t lanes, panel_width;

  void (*multiply)(const Block& block);
  // y[i] = x . b[i], for `count` rows of b that are `stride` apart.
  void (*dot)(const float* x, const float* b, int64_t stride, int64_t depth, int64_t count,
              float* y);
  Winograd winograd2, winograd4;  // for at least `lanes` channels

  void (*depthwise)(const Run& run, const float* weights, const Epilogue& epilogue);
  void (*window_max)(const Run& run);
  void (*window_sum)(const Run& run, float divisor);

  // In these, y may be x.
  void (*activate)(const Activation& activation, const float* x, int64_t count, float* y);
  void (*selu)(float alpha, float gamma, const float* x, int64_t count, float* y);
  void (*celu)(float alpha, const float* x, int64_t count, float* y);
  void (*softplus)(const float* x, int64_t count, float* y);
  void (*mish)(const float* x, int64_t count, float* y);
  void (*sin)(const float* x, int64_t count, float* y);
  void (*cos)(const float* x, int64_t count, float* y);
  void (*softmax)(const float* x, int64_t count, float* y);
  void (*log_softmax)(const float* x, int64_t count, float* y);

  // Of at least `lanes` elements. The sum is made in double precision, and a NaN is the largest.
  double (*sum)(const float* x, int64_t count);
  double (*maximum)(const float* x, int64_t count);

  struct Moments {
    float mean, inverse_deviation;
  };
  // y = (x - mean) * inverse_deviation * scale + bias. Either of the last two may be null.
  Moments (*normalize)(const float* x, int64_t count, float epsilon, const float* scale,
                       const float* bias, float* y);
  // y = x / sqrt(mean(x^2) + epsilon) * scale, which may be null.
  void (*normalize_rms)(const float* x, int64_t count, float epsilon, const float* scale, float* y);

  struct Bounds {
    float low, high;
  };
  // Of the elements and zero. Both are NaN if an element is.
  Bounds (*bounds_with_zero)(const float* x, int64_t count);
  // y = round(x / scale) + zero, within the limits of int8 or uint8. A NaN gives 0.
  void (*quantize)(const float* x, int64_t count, float scale, float zero, Bounds limits,
                   uint8_t* y);

  // Writes a panel of floats, as deep as the blocks are together.
  void (*dequantize_codes)(const CodePanel& panel, float* y);
  // Brings a row into the form that `multiply_codes` takes.
  void (*prepare_for_codes)(const float* x, int64_t bits, int64_t block_size, int64_t blocks,
                            float* y, float* block_sums);
  // One row times the panel. It writes the panel's whole width.
  void (*multiply_codes)(const CodePanel& panel, const float* x, const float* block_sums, float* y);
  // The same two for 4-bit codes and a row that is rounded to 15 bits, or null if that would be no
  // quicker. y is as long as x.
  void (*round_for_codes)(const float* x, int64_t block_size, int64_t blocks, float* y);
  void (*multiply_rounded)(const CodePanel& panel, const float* x, float* y);

  struct Weights {
    float largest, sum;
  };
  // Replaces each x by exp(score - largest score), where score = x * scale + bias. The bias may be
  // null. If every score is -inf, every weight is zero.
  Weights (*weigh_scores)(float* x, int64_t count, float scale, const float* bias);
  // y = the sum of weights[i] * rows[i], for `count` rows that are `stride` apart.
  void (*mix_rows)(const float* weights, const float* rows, int64_t stride, int64_t count,
                   int64_t width, float* y);
};

extern const Kernels kBaseline, kAvx2, kAvx512;

}  // namespace spokert::cpu::simd

// The three transforms of Winograd's minimal filtering, across a vector of channels.
#pragma once

#include "providers/cpu/simd/activations.h"

namespace spokert::cpu::simd {
namespace {

// F(2, 3), from the points 0, 1, -1 and infinity.
struct Two {
  static constexpr int kOutputs = 2, kInputs = 4;

  static SPK_INLINE void weights(const Vector* g, Vector* u) {
    u[0] = g[0];
    u[1] = 0.5f * (g[0] + g[2] + g[1]);
    u[2] = 0.5f * (g[0] + g[2] - g[1]);
    u[3] = g[2];
  }
  static SPK_INLINE void input(const Vector* d, Vector* v) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }
  static SPK_INLINE void output(const Vector* m, Vector* y) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

// F(4, 3), from 0, +-a, +-b and infinity. With a = 1/b and b = sqrt(2), rounding errors are smaller
// than with the usual 1 and 2.
struct Four {
  static constexpr int kOutputs = 4, kInputs = 6;
  static constexpr float kA = 0.70710678119f, kB = 2 * kA;

  static SPK_INLINE void weights(const Vector* g, Vector* u) {
    const Vector near = g[0] + 0.5f * g[2], far = g[0] + 2 * g[2];
    u[0] = g[0];
    u[1] = (near + kA * g[1]) * (-2.0f / 3);
    u[2] = (near - kA * g[1]) * (-2.0f / 3);
    u[3] = (far + kB * g[1]) * (1.0f / 6);
    u[4] = (far - kB * g[1]) * (1.0f / 6);
    u[5] = g[2];
  }
  static SPK_INLINE void input(const Vector* d, Vector* v) {
    const Vector near_even = d[4] - 2 * d[2], near_odd = d[3] - 2 * d[1];
    const Vector far_even = d[4] - 0.5f * d[2], far_odd = d[3] - 0.5f * d[1];
    v[0] = d[0] + d[4] - 2.5f * d[2];
    v[1] = near_even + kA * near_odd;
    v[2] = near_even - kA * near_odd;
    v[3] = far_even + kB * far_odd;
    v[4] = far_even - kB * far_odd;
    v[5] = d[1] + d[5] - 2.5f * d[3];
  }
  static SPK_INLINE void output(const Vector* m, Vector* y) {
    const Vector near_even = m[1] + m[2], near_odd = m[1] - m[2];
    const Vector far_even = m[3] + m[4], far_odd = m[3] - m[4];
    y[0] = m[0] + near_even + far_even;
    y[1] = kA * near_odd + kB * far_odd;
    y[2] = 0.5f * near_even + 2 * far_even;
    y[3] = m[5] + 0.5f * kA * near_odd + 2 * kB * far_odd;
  }
};

// Applies a transform of kFrom values to kTo along the columns of a square, and then along its
// rows.
template <int kFrom, int kTo, void (*kTransform)(const Vector*, Vector*), typename Read,
          typename Write>
SPK_INLINE void transform_square(Read read, Write write) {
  Vector halfway[kTo][kFrom], from[kFrom], to[kTo];
  for (int column = 0; column < kFrom; ++column) {
    SPK_UNROLL for (int row = 0; row < kFrom; ++row) from[row] = read(row * kFrom + column);
    kTransform(from, to);
    SPK_UNROLL for (int row = 0; row < kTo; ++row) halfway[row][column] = to[row];
  }
  for (int row = 0; row < kTo; ++row) {
    kTransform(halfway[row], to);
    SPK_UNROLL for (int column = 0; column < kTo; ++column) write(row, column, to[column]);
  }
}

template <typename F>
void transform_weights(const float* taps, int64_t count, float* planes, int64_t plane) {
  for (int64_t i = 0; i < count; i += kLanes) {
    transform_square<3, F::kInputs, F::weights>(
        [=](int tap) { return load(taps + tap * count + i); },
        [=](int row, int column, Vector u) {
          store(planes + (row * F::kInputs + column) * plane + i, u);
        });
  }
}

template <typename F>
void transform_input(const float* const* pixels, int64_t channels, float* planes, int64_t plane) {
  cover(channels, kLanes, [=](int64_t c) {
    transform_square<F::kInputs, F::kInputs, F::input>(
        [=](int pixel) { return load(pixels[pixel] + c); },
        [=](int row, int column, Vector v) {
          store(planes + (row * F::kInputs + column) * plane + c, v);
        });
  });
}

template <typename F>
void transform_output(const float* planes, int64_t plane, int64_t channels,
                      const Epilogue& epilogue, int64_t rows, int64_t columns, int64_t row_stride,
                      float* y) {
  const Finisher finisher(epilogue);
  cover(channels, kLanes, [&](int64_t c) {
    const Vector bias = finisher.bias(c);
    transform_square<F::kInputs, F::kOutputs, F::output>(
        [=](int index) { return load(planes + index * plane + c); },
        [&](int row, int column, Vector sum) {
          if (row >= rows || column >= columns) return;
          finisher.write(sum + bias, y, row * row_stride + column * channels + c);
        });
  });
  for (int row = 0; row < rows; ++row) finisher.complete(y + row * row_stride, columns * channels);
}

template <typename F>
constexpr Winograd kWinograd{transform_weights<F>, transform_input<F>, transform_output<F>};

}  // namespace
}  // namespace spokert::cpu::simd

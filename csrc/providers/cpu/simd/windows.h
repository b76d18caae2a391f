// Depthwise convolution and pooling, which treat each channel of a window alone.
#pragma once

#include "providers/cpu/simd/activations.h"

namespace spokert::cpu::simd {
namespace {

// A reduction has a `start`, a way to `add` a tap's input and weight, and a way to `write`.
template <int kPixels, int kVectors, typename Reduction>
SPK_INLINE void reduce_patch(const Run& run, const Reduction& reduction, int64_t pixel, int64_t c) {
  Vector sums[kPixels][kVectors];
  SPK_UNROLL for (int p = 0; p < kPixels; ++p) {
    SPK_UNROLL for (int v = 0; v < kVectors; ++v) sums[p][v] = reduction.start(c + v * kLanes);
  }
  const int64_t corner = pixel * run.pixel_stride + c;
  for (const Run::Tap* tap = run.taps; tap != run.taps + run.tap_count; ++tap) {
    SPK_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector weight = reduction.weight(tap->weight + c + v * kLanes, kLanes);
      SPK_UNROLL for (int p = 0; p < kPixels; ++p) {
        const Vector x = load(run.x + corner + tap->input + p * run.pixel_stride + v * kLanes);
        sums[p][v] = reduction.add(sums[p][v], x, weight);
      }
    }
  }
  SPK_UNROLL for (int p = 0; p < kPixels; ++p) {
    SPK_UNROLL for (int v = 0; v < kVectors; ++v) {
      reduction.write(sums[p][v], run.y, (pixel + p) * run.channels + c + v * kLanes);
    }
  }
}

template <int kPixels, int kVectors, typename Reduction>
SPK_INLINE void reduce_pixels(const Run& run, const Reduction& reduction, int64_t pixel) {
  int64_t c = 0;
  for (; c + kVectors * kLanes <= run.channels; c += kVectors * kLanes) {
    reduce_patch<kPixels, kVectors>(run, reduction, pixel, c);
  }
  for (; c < run.channels; c += kLanes) {
    reduce_patch<kPixels, 1>(run, reduction, pixel, least(c, run.channels - kLanes));
  }
}

// For fewer channels than a vector holds.
template <typename Reduction>
void reduce_narrow(const Run& run, const Reduction& reduction) {
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
    Vector sum = splat(Reduction::kEmpty);
    for (const Run::Tap* tap = run.taps; tap != run.taps + run.tap_count; ++tap) {
      const Vector x = load_part(run.x + pixel * run.pixel_stride + tap->input, run.channels);
      sum = reduction.add(sum, x, reduction.weight(tap->weight, run.channels));
    }
    reduction.write_part(sum, run.channels, run.y, pixel * run.channels);
  }
}

template <typename Reduction>
SPK_INLINE void reduce_run(const Run run, const Reduction reduction) {
  constexpr int kPixels = 4;
  if (run.channels < kLanes) return reduce_narrow(run, reduction);
  int64_t pixel = 0;
  for (; pixel + kPixels <= run.pixels; pixel += kPixels) {
    reduce_pixels<kPixels, 2>(run, reduction, pixel);
  }
  for (; pixel < run.pixels; ++pixel) reduce_pixels<1, 4>(run, reduction, pixel);
}

struct WeightedSum {
  static constexpr float kEmpty = 0;
  const float* weights;
  Finisher finisher;

  SPK_INLINE Vector start(int64_t channel) const { return finisher.bias(channel); }
  SPK_INLINE Vector weight(int64_t at, int64_t count) const {
    return count == kLanes ? load(weights + at) : load_part(weights + at, count);
  }
  SPK_INLINE Vector add(Vector sum, Vector x, Vector weight) const { return sum + x * weight; }
  SPK_INLINE void write(Vector sum, float* y, int64_t at) const { finisher.write(sum, y, at); }
  void write_part(Vector sum, int64_t count, float* y, int64_t at) const {
    finisher.write_parts(&sum, 1, count, 0, y, at, 0);
  }
};

template <bool kMaximum>
struct Pool {
  static constexpr float kEmpty = kMaximum ? -kInfinity : 0;
  float divisor;  // Its reciprocal would not give 1 for the mean of every window of ones.

  SPK_INLINE Vector start(int64_t) const { return splat(kEmpty); }
  SPK_INLINE Vector weight(int64_t, int64_t) const { return Vector{}; }
  SPK_INLINE Vector add(Vector sum, Vector x, Vector) const {
    return kMaximum ? at_least(sum, x) : sum + x;
  }
  SPK_INLINE Vector finish(Vector sum) const { return kMaximum ? sum : sum / divisor; }
  SPK_INLINE void write(Vector sum, float* y, int64_t at) const { store(y + at, finish(sum)); }
  void write_part(Vector sum, int64_t count, float* y, int64_t at) const {
    store_part(y + at, finish(sum), count);
  }
};

void depthwise(const Run& run, const float* weights, const Epilogue& epilogue) {
  const Finisher finisher(epilogue);
  reduce_run(run, WeightedSum{weights, finisher});
  finisher.complete(run.y, run.pixels * run.channels);
}

void window_max(const Run& run) { reduce_run(run, Pool<true>{1}); }
void window_sum(const Run& run, float divisor) { reduce_run(run, Pool<false>{divisor}); }

}  // namespace
}  // namespace spokert::cpu::simd

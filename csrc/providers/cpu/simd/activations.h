// Elementwise functions, each within a few units in the last place of 1 or of its result.
#pragma once

#include "providers/cpu/simd/kernels.h"
#include "providers/cpu/simd/vector.h"

namespace spokert::cpu::simd {
namespace {

// The coefficient of the highest power comes first.
template <typename... Rest>
SPK_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
  Vector sum = splat(first);
  ((sum = sum * x + rest), ...);
  return sum;
}

// exp(x) = (1 + excess) * 2^exponent.
struct Exponential {
  Vector excess;
  Integers exponent;
};

SPK_INLINE Exponential split_exp(Vector x) {
  constexpr float kRounder = 3 << 22;  // A sum with this has no fraction.
  const Vector shifted = x * 1.442695041f + kRounder;
  const Vector n = shifted - kRounder;
  const Vector r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2, in two parts
  const Vector tail =
      polynomial(r, 1.393343379e-3f, 8.363182205e-3f, 4.166646687e-2f, 1.666657696e-1f, 0.5f);
  return {tail * r * r + r, Integers(Bits(shifted) - Bits(splat(kRounder)))};
}

SPK_INLINE Vector power_of_two(Integers n) { return Vector((Bits(n) + 127) << 23); }

SPK_INLINE Vector exp(Vector x) {
  const auto [excess, n] = split_exp(clamp(x, -104, 89));
  // In two steps, so that the result can overflow or be subnormal.
  return (1 + excess) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

// For x up to 40, and down to the subnormals. Below those, no subnormal is computed on the way to
// zero, since masked scores are common and subnormal arithmetic is slow.
SPK_INLINE Vector bounded_exp(Vector x) {
  constexpr float kLowest = -104;
  const auto [excess, n] = split_exp(at_least(x, splat(kLowest)));
  return (1 + excess) * (x < kLowest ? Vector{} : power_of_two(n + 64)) * 0x1p-64f;
}

SPK_INLINE Vector sigmoid(Vector x) {
  const Vector small = bounded_exp(-magnitude(x));
  return (x < 0 ? small : splat(1)) / (1 + small);
}

// For x between -80 and 80.
SPK_INLINE Vector expm1(Vector x) {
  const auto [excess, n] = split_exp(x);
  const Vector scale = power_of_two(n);
  return excess * scale + (scale - 1);
}

SPK_INLINE Vector tanh(Vector x) {
  const Vector excess = expm1(2 * clamp(x, -10, 10));
  return excess / (excess + 2);
}

// A minimax rational function, up to where erf rounds to 1.
SPK_INLINE Vector erf(Vector x) {
  const Vector t = x * x;
  const Vector above = polynomial(t, 2.050087263e-6f, 2.848832051e-4f, 3.765629672e-3f,
                                  5.274876036e-2f, 1.904067374e-1f, 1.128379146f);
  const Vector below = polynomial(t, 3.809174097e-5f, 1.162539015e-3f, 1.496924090e-2f,
                                  1.141092253e-1f, 5.020763182e-1f, 1.0f);
  return clamp(t > 3.92f * 3.92f ? x : x * above / below, -1, 1);
}

// From a minimax fit to the logarithm of the tail, where (1 + erf) / 2 would have no digits left.
SPK_INLINE Vector normal_cdf(Vector x) {
  const Vector distance = magnitude(x);
  const Vector logarithm = polynomial(distance, -5.628198414e-7f, 9.904368286e-6f, -4.496265790e-5f,
                                      -2.972197650e-4f, 5.152908381e-3f, -3.655609794e-2f,
                                      -3.182472662e-1f, -7.978910745e-1f, -6.931470746e-1f);
  const Vector tail = distance > 6 ? Vector{} : bounded_exp(logarithm);
  return x < 0 ? tail : 1 - tail;
}

void activate(const Activation& activation, const float* x, int64_t count, float* y) {
  const float alpha = activation.alpha, beta = activation.beta;
  const auto apply = [&](auto function) { map(x, count, y, function); };
  switch (activation.kind) {
    case Activation::kNone:
      if (x != y) apply([](Vector v) { return v; });
      return;
    case Activation::kClip:
      return apply([=](Vector v) { return clamp(v, alpha, beta); });
    case Activation::kLeakyRelu:
      return apply([=](Vector v) { return v < 0 ? v * alpha : v; });
    case Activation::kSigmoid:
      return apply([](Vector v) { return sigmoid(v); });
    case Activation::kTanh:
      return apply([](Vector v) { return tanh(v); });
    case Activation::kGelu:
      return apply([](Vector v) { return v * normal_cdf(v); });
    case Activation::kGeluTanh:  // (1 + tanh(u)) / 2 is sigmoid(2u).
      return apply(
          [](Vector v) { return v * sigmoid(v * (1.595769122f + 0.0713548163f * v * v)); });
    case Activation::kHardSigmoid:
      return apply([=](Vector v) { return clamp(v * alpha + beta, 0, 1); });
    case Activation::kHardSwish:
      return apply([](Vector v) { return v * clamp(v * (1.0f / 6) + 0.5f, 0, 1); });
    case Activation::kSwish:
      return apply([=](Vector v) { return v * sigmoid(v * alpha); });
    case Activation::kErf:
      return apply([](Vector v) { return erf(v); });
    case Activation::kExp:
      return apply([](Vector v) { return exp(v); });
  }
}

void selu(float alpha, float gamma, const float* x, int64_t count, float* y) {
  map(x, count, y, [=](Vector v) { return gamma * (v > 0 ? v : alpha * expm1(clamp(v, -20, 0))); });
}

// With a negative alpha the exponential grows, so it is halved on the way, to overflow no sooner.
void celu(float alpha, const float* x, int64_t count, float* y) {
  map(x, count, y, [=](Vector v) {
    const auto [excess, n] = split_exp(clamp(v / alpha, -20, 89));
    const Vector half_scale = power_of_two(n - 1);
    return v > 0 ? v : alpha * (2 * (excess * half_scale + (half_scale - 0.5f)));
  });
}

// log(1 + t) is 2 atanh(s), for s = t / (2 + t). That is at most 1/3, so the series is short.
void softplus(const float* x, int64_t count, float* y) {
  map(x, count, y, [](Vector v) {
    const Vector t = bounded_exp(-magnitude(v)), s = t / (2 + t);
    const Vector series =
        polynomial(s * s, 2.0f / 13, 2.0f / 11, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2.0f);
    return at_least(v, Vector{}) + s * series;
  });
}

// x * tanh(softplus(x)), with one exponential. Beyond the cap the factor rounds to one.
void mish(const float* x, int64_t count, float* y) {
  map(x, count, y, [](Vector v) {
    const Vector power = bounded_exp(at_most(v, splat(20))), term = power * (power + 2);
    return v * (term / (term + 2));
  });
}

// An epilogue in two steps: what is cheap happens in registers, and any other activation while the
// results are in the nearest cache.
class Finisher {
 public:
  explicit Finisher(const Epilogue& epilogue)
      : epilogue_(epilogue),
        clips_(epilogue.activation.kind == Activation::kClip),
        low_(clips_ ? epilogue.activation.alpha : -kInfinity),
        high_(clips_ ? epilogue.activation.beta : kInfinity) {}

  SPK_INLINE Vector bias(int64_t column) const {
    return epilogue_.bias ? load(epilogue_.bias + column) : Vector{};
  }

  SPK_INLINE void write(Vector biased, float* y, int64_t at) const {
    if (epilogue_.residual) biased += load(epilogue_.residual + at);
    store(y + at, clamp(biased, low_, high_));
  }

  // For the first `count` lanes of some rows' sums, which have no bias yet.
  __attribute__((noinline, flatten)) void write_parts(const Vector* sums, int64_t rows,
                                                      int64_t count, int64_t column, float* y,
                                                      int64_t at, int64_t stride) const {
    const Vector bias = epilogue_.bias ? load_part(epilogue_.bias + column, count) : Vector{};
    const float *residual = epilogue_.residual, low = low_, high = high_;
    for (const Vector* end = sums + rows; sums != end; ++sums, at += stride) {
      Vector sum = *sums + bias;
      if (residual) sum += load_part(residual + at, count);
      store_part(y + at, clamp(sum, low, high), count);
    }
  }

  SPK_INLINE void complete(float* y, int64_t count) const {
    if (!clips_ && epilogue_.activation.kind != Activation::kNone) {
      activate(epilogue_.activation, y, count, y);
    }
  }

 private:
  const Epilogue epilogue_;
  const bool clips_;
  const float low_, high_;
};

}  // namespace
}  // namespace spokert::cpu::simd

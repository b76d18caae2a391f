// One element's work, for the kernels that the host also runs itself, on shapes.
#pragma once

#include "numbers.h"

namespace spokert::gpu {

SPK_DEVICE float sigmoid(float x) { return 1 / (1 + expf(-x)); }
SPK_DEVICE float clamp(float x, float low, float high) { return minimum(maximum(x, low), high); }

SPK_DEVICE float activate(const Activation& activation, float x) {
  const float alpha = activation.alpha, beta = activation.beta;
  switch (activation.kind) {
    case Activation::kNone:
      break;
    case Activation::kClip:
      return clamp(x, alpha, beta);
    case Activation::kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case Activation::kSigmoid:
      return sigmoid(x);
    case Activation::kTanh:
      return tanhf(x);
    case Activation::kGelu:
      return 0.5f * x * (1 + erff(x * 0.70710678f));
    case Activation::kGeluTanh:
      return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
    case Activation::kHardSigmoid:
      return clamp(alpha * x + beta, 0, 1);
    case Activation::kHardSwish:
      return x * clamp(x * (1.0f / 6) + 0.5f, 0, 1);
    case Activation::kSwish:
      return x * sigmoid(alpha * x);
    case Activation::kErf:
      return erff(x);
    case Activation::kExp:
      return expf(x);
  }
  return x;
}

// The operations that reals and integers share. Sums and products are made in `Wrapping`.
template <typename T, typename Wrapping>
SPK_DEVICE T compute(Operation operation, T a, T b, T c) {
  const Wrapping x = a, y = b;
  switch (operation) {
    case Operation::kAdd:
      return x + y;
    case Operation::kSubtract:
      return x - y;
    case Operation::kMultiply:
      return x * y;
    // The lowest integer over -1 would overflow. The host has ruled out a zero among integers.
    case Operation::kDivide:
      return b == -1 ? static_cast<T>(-x) : a / b;
    case Operation::kMaximum:
      return maximum(a, b);
    case Operation::kMinimum:
      return minimum(a, b);
    case Operation::kNegate:
      return -x;
    case Operation::kAbsolute:
      return a <= 0 ? 0 - x : x;
    case Operation::kEqual:
      return a == b;
    case Operation::kLess:
      return a < b;
    case Operation::kLessOrEqual:
      return a <= b;
    case Operation::kGreater:
      return a > b;
    case Operation::kGreaterOrEqual:
      return a >= b;
    case Operation::kAnd:
      return a != 0 && b != 0;
    case Operation::kOr:
      return a != 0 || b != 0;
    case Operation::kXor:
      return a != b;
    case Operation::kNot:
      return a == 0;
    case Operation::kSelect:
      return a != 0 ? b : c;
    case Operation::kClip:
      return minimum(maximum(a, b), c);
    case Operation::kLeak:
      return a < 0 ? x * y : x;
    default:
      return a;
  }
}

SPK_DEVICE float compute_real(Operation operation, float a, float b, float c) {
  switch (operation) {
    case Operation::kAddThree:
      return a + b + c;
    case Operation::kIsNan:
      return a != a;
    case Operation::kPower:
      return b == 2 ? a * a : powf(a, b);
    case Operation::kRoot:
      return sqrtf(a);
    case Operation::kLogarithm:
      return logf(a);
    case Operation::kReciprocal:
      return 1 / a;
    case Operation::kFloor:
      return floorf(a);
    case Operation::kCeil:
      return ceilf(a);
    default:
      return compute<float, float>(operation, a, b, c);
  }
}

SPK_DEVICE void map_real(Index i, const Walk& walk, Operation operation,
                         const Activation& activation, Input a, Input b, Input c, Output y) {
  const Offsets at = offsets(walk, i);
  const float result =
      compute_real(operation, load_as_real(a, at.a), load_as_real(b, at.b), load_as_real(c, at.c));
  store(y, i, activate(activation, result));
}

SPK_DEVICE void map_integer(Index i, const Walk& walk, Operation operation, Input a, Input b,
                            Input c, Output y) {
  const Offsets at = offsets(walk, i);
  store(y, i,
        compute<Index, unsigned long long>(operation, load_integer(a, at.a), load_integer(b, at.b),
                                           load_integer(c, at.c)));
}

struct alignas(16) WidestUnit {
  Index low, high;
};

template <typename Unit>
SPK_DEVICE void move_as(const void* x, Index from, void* y, Index to) {
  Unit value = {};
  if (x) value = read<Unit>(x, from);
  static_cast<Unit*>(y)[to] = value;
}

// Moves one unit, or writes zeros if `x` is null.
SPK_DEVICE void move(int unit, const void* x, Index from, void* y, Index to) {
  if (unit == 16) return move_as<WidestUnit>(x, from, y, to);
  if (unit == 8) return move_as<Index>(x, from, y, to);
  if (unit == 4) return move_as<unsigned>(x, from, y, to);
  if (unit == 2) return move_as<unsigned short>(x, from, y, to);
  move_as<unsigned char>(x, from, y, to);
}

SPK_DEVICE void copy_unit(Index i, const Walk& walk, int unit, const void* x, void* y) {
  const Offsets at = offsets(walk, i);
  move(unit, x, at.a, y, at.b);
}

SPK_DEVICE void fill_unit(Index i, Index, int unit, Index bits, void* y) {
  if (unit == 8) return write<Index>(y, i, bits);
  if (unit == 4) return write<unsigned>(y, i, bits);
  if (unit == 2) return write<unsigned short>(y, i, bits);
  write<unsigned char>(y, i, bits);
}

SPK_DEVICE void gather_unit(Index i, Index, const Lookup& lookup, int unit, const void* x,
                            Input indices, void* y) {
  Index outer = i;
  const Index within = take(outer, lookup.inner);
  const Index index = load_integer(indices, take(outer, lookup.indices));
  const Index position = index < 0 ? index + lookup.extent : index;
  move(unit, x, (outer * lookup.extent + position) * lookup.inner + within, y, i);
}

}  // namespace spokert::gpu

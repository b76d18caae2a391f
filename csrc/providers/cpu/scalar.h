// Arithmetic on single numbers, defined for every input. Each function can be vectorised.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "common/dtypes.h"

namespace spokert::cpu {

// The defaults of Selu's attributes.
constexpr float kSeluAlpha = 1.67326319f, kSeluGamma = 1.05070102f;

// The type in which T's sums and products wrap around instead of overflowing.
template <typename T>
constexpr auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<decltype(+x)>>(x);
  } else {
    return x;
  }
}

template <typename T>
constexpr bool is_nan(T x) {
  return x != x;
}

template <typename T>
constexpr bool is_negative(T x) {
  return std::is_signed_v<T> && x < T{};
}

constexpr bool is_true(Bool x) { return x != Bool{}; }

inline constexpr auto kAdd = [](auto a, auto b) -> decltype(a) {
  return wrapping(a) + wrapping(b);
};
inline constexpr auto kSubtract = [](auto a, auto b) -> decltype(a) {
  return wrapping(a) - wrapping(b);
};
inline constexpr auto kMultiply = [](auto a, auto b) -> decltype(a) {
  return wrapping(a) * wrapping(b);
};
inline constexpr auto kNegate = [](auto x) -> decltype(x) { return -wrapping(x); };
inline constexpr auto kSquare = [](auto x) { return kMultiply(x, x); };

inline constexpr auto kAbsolute = [](auto x) {
  if constexpr (std::is_integral_v<decltype(x)>) {
    return is_negative(x) ? kNegate(x) : x;
  } else {
    return std::fabs(x);
  }
};

// Both give NaN if either operand is NaN.
inline constexpr auto kMaximum = [](auto a, auto b) { return (a > b) | is_nan(a) ? a : b; };
inline constexpr auto kMinimum = [](auto a, auto b) { return (a < b) | is_nan(a) ? a : b; };

// Ties go to even. Baseline x86-64 has no instruction for it, but a large addend drops the
// fraction.
inline constexpr auto kRound = [](auto x) {
  constexpr auto kLarge = 1 / std::numeric_limits<decltype(x)>::epsilon();
  const auto size = std::fabs(x);
  return size < kLarge ? std::copysign(size + kLarge - kLarge, x) : x;
};

}  // namespace spokert::cpu

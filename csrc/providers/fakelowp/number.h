// The emulated arithmetic, which docs/spokert/providers/fakelowp.md specifies.
#pragma once

#include <algorithm>

#include "common/half.h"

namespace spokert::fakelowp {

// A float16 number: making one rounds, and so does each operation. Those are done in float32, whose
// 24 bits are enough (2 * 11 + 2) for the second rounding to give what a single one would.
class Number {
 public:
  Number() = default;
  explicit Number(float x) : value_(widen_half(narrow_to_half(x))) {}
  explicit Number(double x) : value_(widen_half(narrow_double_to_half(x))) {}

  float value() const { return value_; }
  double wide() const { return value_; }
  bool is_nan() const { return std::isnan(value_); }

  Number operator+(Number other) const { return Number(value_ + other.value_); }
  Number operator-(Number other) const { return Number(value_ - other.value_); }
  Number operator*(Number other) const { return Number(value_ * other.value_); }
  Number operator/(Number other) const { return Number(value_ / other.value_); }

 private:
  float value_ = 0;
};

// Both keep a NaN, and the first of two zeros.
inline Number larger(Number a, Number b) { return b.is_nan() || b.value() > a.value() ? b : a; }
inline Number smaller(Number a, Number b) { return b.is_nan() || b.value() < a.value() ? b : a; }

inline Number square_root(Number x) { return Number(std::sqrt(x.value())); }
inline Number reciprocal(Number x) { return Number(1 / x.value()); }
inline Number exponential(Number x) { return Number(std::exp(x.wide())); }
// The count is exact, though float16 may not hold it.
inline Number average(Number sum, int64_t count) { return Number(sum.wide() / count); }

constexpr int64_t kBlock = 128;

// Sets each of `width` sums to that of term(k, j) over k, in the documented order. `partial` is
// working memory of that width.
template <typename Term>
void accumulate(int64_t depth, int64_t width, Number* sums, Number* partial, Term term) {
  std::fill_n(sums, width, Number());
  for (int64_t first = 0; first < depth; first += kBlock) {
    std::fill_n(partial, width, Number());
    for (int64_t k = first; k < std::min(first + kBlock, depth); ++k) {
      for (int64_t j = 0; j < width; ++j) partial[j] = partial[j] + term(k, j);
    }
    for (int64_t j = 0; j < width; ++j) sums[j] = sums[j] + partial[j];
  }
}

template <typename Term>
Number sum_of(int64_t depth, Term term) {
  Number sum, partial;
  accumulate(depth, 1, &sum, &partial, [&](int64_t k, int64_t) { return term(k); });
  return sum;
}

}  // namespace spokert::fakelowp

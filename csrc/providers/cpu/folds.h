// Ways to combine many numbers into one, for reductions and scans. A fold of elements of type T
// starts from `kEmpty`, and `merge`s in the `lift` of each. Partial results may be merged too.
#pragma once

#include <algorithm>
#include <utility>

#include "providers/cpu/scalar.h"

namespace spokert::cpu::folds {

// Floats accumulate in a type with more digits and more range, so that a long sum stays accurate
// and a mean or a norm does not overflow on the way.
template <typename T>
using Wider = std::conditional_t<std::is_same_v<T, float>, double,
                                 std::conditional_t<std::is_same_v<T, double>, long double, T>>;

template <typename T>
struct Sum {
  using State = Wider<T>;
  static constexpr State kEmpty = 0;
  static State lift(T x) { return x; }
  static State merge(State a, State b) { return kAdd(a, b); }
  static State value(State total) { return total; }
};

template <typename T>
struct SumOfMagnitudes : Sum<T> {
  static Wider<T> lift(T x) { return kAbsolute(x); }
};

template <typename T>
struct SumOfSquares : Sum<T> {
  static Wider<T> lift(T x) { return kSquare(Wider<T>{x}); }
};

template <typename T>
struct Product : Sum<T> {
  static constexpr Wider<T> kEmpty = 1;
  static Wider<T> merge(Wider<T> a, Wider<T> b) { return kMultiply(a, b); }
};

template <typename T>
struct Largest {
  using State = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T kEmpty = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  static T lift(T x) { return x; }
  static T merge(T a, T b) { return kMaximum(a, b); }
  static T value(T extreme) { return extreme; }
};

template <typename T>
struct Smallest : Largest<T> {
  using Limits = std::numeric_limits<T>;
  static constexpr T kEmpty = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static T merge(T a, T b) { return kMinimum(a, b); }
};

template <typename T>
struct LogSumExp {
  // Stands for exp(largest) * scaled_sum, which itself could overflow.
  struct State {
    double largest, scaled_sum;
  };
  static constexpr State kEmpty{Largest<double>::kEmpty, 0};
  static State lift(T x) { return {x, 1}; }
  static State merge(State a, State b) {
    if (a.largest < b.largest) std::swap(a, b);
    // Equal infinities have no difference.
    const double ratio = a.largest == b.largest ? 1 : std::exp(b.largest - a.largest);
    return {a.largest, a.scaled_sum + b.scaled_sum * ratio};
  }
  static double value(State total) { return total.largest + std::log(total.scaled_sum); }
};

// Merges `length` elements into `total`. The compiler may not reorder a floating sum, so the
// independent lanes are spelled out.
template <typename Fold, typename T, typename State = typename Fold::State>
State fold_run(State total, const T* x, int64_t length) {
  constexpr int64_t kLanes = 16;
  int64_t done = 0;
  if (std::is_same_v<T, float> && length >= 2 * kLanes) {
    State lanes[kLanes];
    std::fill_n(lanes, kLanes, Fold::kEmpty);
    for (; done + kLanes <= length; done += kLanes) {
      for (int64_t i = 0; i < kLanes; ++i)
        lanes[i] = Fold::merge(lanes[i], Fold::lift(x[done + i]));
    }
    for (const State& lane : lanes) total = Fold::merge(total, lane);
  }
  for (; done < length; ++done) total = Fold::merge(total, Fold::lift(x[done]));
  return total;
}

}  // namespace spokert::cpu::folds

#include "providers/cpu/scatter_reduce.h"

#include "providers/cpu/convert.h"
#include "providers/cpu/scalar.h"

namespace spokert::cpu {
namespace {

// Calls `visit(place, element)` for each packed element, in order.
template <typename T, typename Visit>
void visit_elements(const Blocks& blocks, const T* packed, Visit visit) {
  if (blocks.offsets.empty()) return;
  for (int64_t repeat = 0; repeat < blocks.repeats; ++repeat) {
    for (const int64_t offset : blocks.offsets) {
      const int64_t first = repeat * blocks.period + offset;
      const int64_t length = offset == kNowhere ? 0 : blocks.length;
      for (int64_t i = 0; i < length; ++i) visit(first + i, packed[i]);
      packed += blocks.length;
    }
  }
}

// What was there counts as one contribution. Integers round down.
template <typename T>
void average(const Blocks& blocks, const T* from, T* to, int64_t count) {
  using Sum = std::conditional_t<std::is_integral_v<T>, __int128_t, long double>;
  std::vector<Sum> sums(to, to + count);
  Shape counts(count, 1);
  visit_elements(blocks, from, [&](int64_t at, T x) {
    sums[at] += x;
    ++counts[at];
  });
  for (int64_t i = 0; i < count; ++i) {
    if (std::is_integral_v<T> && sums[i] < 0) sums[i] -= counts[i] - 1;
    to[i] = static_cast<T>(sums[i] / counts[i]);
  }
}

template <typename T>
void reduce_as(const Blocks& blocks, Combination how, const void* from, void* to, int64_t count) {
  const auto* packed = static_cast<const T*>(from);
  auto* y = static_cast<T*>(to);
  const auto fold = [&](auto function) {
    visit_elements(blocks, packed, [=](int64_t at, T x) { y[at] = function(y[at], x); });
  };
  switch (how) {
    case Combination::kAdd:
      return fold(kAdd);
    case Combination::kMultiply:
      return fold(kMultiply);
    case Combination::kMaximum:
      return fold(kMaximum);
    case Combination::kMinimum:
      return fold(kMinimum);
    case Combination::kMean:
      return average(blocks, packed, y, count);
  }
}

}  // namespace

SpkDtype combining_type(SpkDtype dtype) {
  if (dtype_set(dtype) & kFloats) return dtype == SPK_FLOAT64 ? SPK_FLOAT64 : SPK_FLOAT32;
  return dtype == SPK_UINT64 ? SPK_UINT64 : SPK_INT64;
}

void scatter_reduce(const Blocks& blocks, Combination how, SpkDtype dtype, const void* from,
                    void* to, int64_t count) {
  if (dtype == SPK_FLOAT32) return reduce_as<float>(blocks, how, from, to, count);
  if (dtype == SPK_FLOAT64) return reduce_as<double>(blocks, how, from, to, count);
  if (dtype == SPK_UINT64) return reduce_as<uint64_t>(blocks, how, from, to, count);
  reduce_as<int64_t>(blocks, how, from, to, count);
}

}  // namespace spokert::cpu

// Range: evenly spaced numbers.
#include <algorithm>

#include "providers/cpu/convert.h"
#include "providers/cpu/device.h"
#include "providers/cpu/scalar.h"

namespace spokert::cpu {
namespace {

constexpr int64_t kMostSteps = int64_t{1} << 56;

// The distance between two int64 numbers may need all 64 bits.
uint64_t steps_between(int64_t start, int64_t limit, int64_t delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const uint64_t distance = wrapping(std::max(start, limit)) - wrapping(std::min(start, limit));
  return (distance - 1) / wrapping(kAbsolute(delta)) + 1;
}

double steps_between(double start, double limit, double delta) {
  return kMaximum(std::ceil((limit - start) / delta), 0.0);
}

template <typename T>
void fill_range(const Call& call) {
  const T start = scalar_as<T>(call, 0, "start"), limit = scalar_as<T>(call, 1, "limit"),
          delta = scalar_as<T>(call, 2, "delta");
  if (delta == 0) refuse("delta must not be zero");
  const auto steps = steps_between(start, limit, delta);
  if (!(steps < kMostSteps)) refuse("start, limit and delta give too many elements, or no number");
  const auto count = static_cast<int64_t>(steps);
  write_output(call, {count}, call.dtype(0), kDtypeOf<T>, [&](void* y) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<T*>(y)[i] = kAdd(start, kMultiply(static_cast<T>(i), delta));
    }
  });
}

Kernel range(Device&, const Node& node) {
  return dtype_set(node.input(0).dtype) & kFloats ? fill_range<double> : fill_range<int64_t>;
}

}  // namespace

Operators range_operators() {
  return {{{"Range", 11, 27, "T T T -> T", kFloats | kSigned}, range}};
}

}  // namespace spokert::cpu

#include "ops/generate.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"

namespace spokert::ops {
namespace {

template <typename T>
int64_t as_length(T steps) {
  constexpr T kMostSteps = int64_t{1} << 56;
  if (!(steps < kMostSteps)) refuse("start, limit and delta give too many elements, or no number");
  return static_cast<int64_t>(steps);
}

}  // namespace

int64_t range_length(int64_t start, int64_t limit, int64_t delta) {
  if (delta == 0) refuse("delta must not be zero");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  // The distance between two int64 numbers may need all 64 bits.
  const uint64_t low = std::min(start, limit), high = std::max(start, limit), step = delta;
  return as_length((high - low - 1) / (delta > 0 ? step : -step) + 1);
}

int64_t range_length(double start, double limit, double delta) {
  if (delta == 0) refuse("delta must not be zero");
  const double steps = std::ceil((limit - start) / delta);
  return as_length(steps < 0 ? 0 : steps);
}

const void* fill_value(const Node& node) {
  const SpkDtype dtype = node.output(0).dtype;
  const SpkTensor* value = node.attribute("value");
  if (value && (value->dtype != dtype || element_count(shape_of(*value)) != 1)) {
    refuse("'value' must be one element of the output's type, ", dtype_name(dtype));
  }
  return value ? value->data : nullptr;
}

}  // namespace spokert::ops

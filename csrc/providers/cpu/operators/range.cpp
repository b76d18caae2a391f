// Range: evenly spaced numbers.
#include "ops/generate.h"
#include "providers/cpu/convert.h"
#include "providers/cpu/device.h"
#include "providers/cpu/scalar.h"

namespace spokert::cpu {
namespace {

template <typename T>
void fill_range(const Call& call) {
  const T start = scalar_as<T>(call, 0, "start"), limit = scalar_as<T>(call, 1, "limit"),
          delta = scalar_as<T>(call, 2, "delta");
  const int64_t count = ops::range_length(start, limit, delta);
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

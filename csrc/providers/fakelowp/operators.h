// The provider's operators, by family.
#pragma once

#include "providers/fakelowp/array.h"
#include "sdk/kernel.h"
#include "sdk/options.h"

namespace spokert::fakelowp {

// Each kernel runs on the caller's thread, and keeps nothing between runs.
struct Device {
  static constexpr bool kHasOwnMemory = false;
  explicit Device(const Options&) {}
};

using Operators = std::vector<Operator<Device>>;

constexpr DtypeSet kReals = kFloat32 | kFloat16;
constexpr DtypeSet kBytes = dtype_set(SPK_INT8) | dtype_set(SPK_UINT8);

// A signature's `r` admits float64 too.
inline bool has_no_float64(const Node& node) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.input(i).dtype == SPK_FLOAT64) return false;
  }
  return node.output(0).dtype != SPK_FLOAT64;
}

Operators elementwise_operators();
Operators movement_operators();
Operators normalization_operators();
Operators product_operators();
Operators quantized_operators();

}  // namespace spokert::fakelowp

// The C++ types behind the dtypes, and the start that every kernel makes.
#pragma once

#include <cmath>
#include <limits>

#include "operators.h"

namespace preprocess {

template <typename... Types>
struct Dtypes {
  static constexpr SpkDtypeSet kSet = (SPK_DTYPE_BIT(spk::dtype_of<Types>()) | ...);

  // Calls `body` with the tensor's data, as a pointer to its own type.
  template <typename Body>
  static void visit(const SpkTensor& tensor, Body body) {
    ((tensor.dtype == spk::dtype_of<Types>() ? body(static_cast<const Types*>(tensor.data))
                                             : void()),
     ...);
  }
};

using Samples = Dtypes<uint8_t, int8_t, uint16_t, int16_t, int32_t, float>;
using Numbers =
    Dtypes<uint8_t, int8_t, uint16_t, int16_t, uint32_t, int32_t, uint64_t, int64_t, float, double>;

// The output's data, with the type of the input's.
template <typename T>
T* like(const T*, void* output) {
  return static_cast<T*>(output);
}

// The nearest value of the type; zero for a NaN, where it has none.
template <typename T>
T saturate(float value) {
  if constexpr (std::is_integral_v<T>) {
    constexpr T kLowest = std::numeric_limits<T>::min(), kHighest = std::numeric_limits<T>::max();
    if (std::isnan(value)) return 0;
    if (value <= static_cast<float>(kLowest)) return kLowest;
    if (value >= static_cast<float>(kHighest)) return kHighest;
    value = std::nearbyint(value);
  }
  return static_cast<T>(value);
}

// Checks the input's shape and allocates the output. Unless that is empty, calls
// `body(input shape, input data, output data)`.
template <typename Inputs, typename Op, typename Body>
void with_tensors(const Op& op, const SpkCall& call, Body body) {
  const Shape shape = spk::shape_of(call.inputs[0]);
  void* y = spk::allocate_output(call, 0, op.output_shape(shape));
  if (element_count(shape) == 0) return;
  Inputs::visit(call.inputs[0], [&](const auto* x) { body(shape, x, y); });
}

}  // namespace preprocess

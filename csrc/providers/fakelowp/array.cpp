#include "providers/fakelowp/array.h"

namespace spokert::fakelowp {

Numbers load_numbers(const Call& call, size_t index) {
  const Numbers numbers(call, call.shape(index));
  const bool is_half = call.dtype(index) == SPK_FLOAT16;
  for (int64_t i = 0; i < numbers.count; ++i) {
    numbers[i] =
        Number(is_half ? widen_half(call.input<uint16_t>(index)[i]) : call.input<float>(index)[i]);
  }
  return numbers;
}

Integers load_integers(const Call& call, size_t index) {
  const Integers integers(call, call.has_input(index) ? call.shape(index) : Shape{});
  const auto copy = [&](const auto* from) { std::copy_n(from, integers.count, integers.data); };
  switch (call.dtype(index)) {
    case SPK_INT8:
      copy(call.input<int8_t>(index));
      break;
    case SPK_UINT8:
      copy(call.input<uint8_t>(index));
      break;
    case SPK_INT32:
      copy(call.input<int32_t>(index));
      break;
    default:
      integers[0] = 0;
  }
  return integers;
}

void store(const Call& call, size_t index, SpkDtype dtype, const Numbers& numbers) {
  // Processors differ in the sign of the NaN that they make.
  constexpr uint32_t kNan = 0x7fc00000;
  void* y = call.output(index, numbers.shape);
  for (int64_t i = 0; i < numbers.count; ++i) {
    const float value = numbers[i].is_nan() ? bits_as<float>(kNan) : numbers[i].value();
    if (dtype == SPK_FLOAT16) {
      static_cast<uint16_t*>(y)[i] = narrow_to_half(value);
    } else {
      static_cast<float*>(y)[i] = value;
    }
  }
}

}  // namespace spokert::fakelowp

// Reads the scale and the zero point of a tensor that has one of each.
#pragma once

#include "providers/cpu/simd/integer_kernels.h"
#include "sdk/call.h"

namespace spokert::cpu {

// An element of an int8 or uint8 input.
inline int32_t byte_at(const Call& call, size_t input, int64_t index) {
  return call.dtype(input) == SPK_INT8 ? call.input<int8_t>(input)[index]
                                       : call.input<uint8_t>(input)[index];
}

// It is 0 if the input is left out.
inline int32_t zero_point(const Call& call, size_t input) {
  if (!call.has_input(input)) return 0;
  if (element_count(call.shape(input)) != 1) {
    refuse("a zero point has shape ", call.shape(input), ", but must have one element");
  }
  return byte_at(call, input, 0);
}

// The zero point is the input after the scale.
inline simd::Quantization quantization(const Call& call, size_t scale, SpkDtype dtype) {
  if (element_count(call.shape(scale)) != 1) {
    refuse("a scale has shape ", call.shape(scale), ", but must have one element");
  }
  return {*call.input<float>(scale), zero_point(call, scale + 1), dtype == SPK_INT8};
}

}  // namespace spokert::cpu

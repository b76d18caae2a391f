// Conversions between dtypes. They let a kernel that is compiled for a few types serve all.
#pragma once

#include <initializer_list>

#include "sdk/call.h"

namespace spokert::cpu {

// Floats round to the nearest, and integers wrap. A float becomes an integer by truncation: it
// saturates if it is out of range, and NaN gives zero.
void convert(SpkDtype from, const void* x, SpkDtype to, void* y, int64_t count);

// The position of the first candidate that is of `dtype`'s kind, integer or floating, and holds all
// its values; that of the last if none does.
size_t working_type(SpkDtype dtype, std::initializer_list<SpkDtype> candidates);

// The input's own data if it has this dtype, and otherwise a copy in scratch memory.
const void* input_as(const Call& call, size_t index, SpkDtype dtype);

template <typename T>
const T* input_as(const Call& call, size_t index) {
  return static_cast<const T*>(input_as(call, index, kDtypeOf<T>));
}

// Throws unless the input has exactly one element.
void require_scalar(const Call& call, size_t index, const char* name);

template <typename T>
T scalar_as(const Call& call, size_t index, const char* name) {
  require_scalar(call, index, name);
  T value;
  convert(call.dtype(index), call.input(index), kDtypeOf<T>, &value, 1);
  return value;
}

// Makes the first output, of type `dtype`, from the elements of type `working` that `fill` writes
// to the address that it is given. It is not called for an empty output.
template <typename Fill>
void write_output(const Call& call, const Shape& shape, SpkDtype dtype, SpkDtype working,
                  const Fill& fill) {
  void* y = call.output(0, shape);
  const int64_t count = element_count(shape);
  if (count == 0) return;
  void* staged = y;
  if (working != dtype) staged = call.scratch<char>({count, int64_t(dtype_size(working))});
  fill(staged);
  if (working != dtype) convert(working, staged, dtype, y, count);
}

}  // namespace spokert::cpu

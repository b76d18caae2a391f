// The kernels' working copies of tensors. They last until the end of the call.
#pragma once

#include "ops/broadcast.h"
#include "providers/fakelowp/number.h"
#include "sdk/call.h"

namespace spokert::fakelowp {

template <typename T>
struct Array {
  // Uninitialised.
  Array(const Call& call, const Shape& extents)
      : shape(extents), count(element_count(shape)), data(call.scratch<T>(shape)) {}

  T& operator[](int64_t index) const { return data[index]; }
  T* begin() const { return data; }
  T* end() const { return data + count; }

  Shape shape;
  int64_t count;
  T* data;
};

using Numbers = Array<Number>;
using Integers = Array<int64_t>;

// A float32 or float16 input, rounded.
Numbers load_numbers(const Call& call, size_t index);
// An int8, uint8 or int32 input. One that is left out is a scalar zero.
Integers load_integers(const Call& call, size_t index);
void store(const Call& call, size_t index, SpkDtype dtype, const Numbers& numbers);

// Throws unless the array broadcasts to the shape.
template <typename T>
Array<T> expand(const Call& call, const Array<T>& array, const Shape& shape) {
  if (array.shape == shape) return array;
  const ops::Broadcast walk = ops::broadcast(array.shape, shape);
  if (walk.shape != shape) refuse("shape ", array.shape, " does not broadcast to ", shape);
  const Array<T> expanded(call, shape);
  const ops::Broadcast::Axis row = walk.axes[0];
  for (int64_t first = 0; first < walk.count; first += row.extent) {
    const T* from = array.data + walk.offsets(first).first;
    for (int64_t i = 0; i < row.extent; ++i) expanded[first + i] = from[i * row.a_stride];
  }
  return expanded;
}

}  // namespace spokert::fakelowp

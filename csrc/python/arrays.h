// Tensors as they cross into Python: an SpkDtype beside an array. Python knows what each dtype is
// in NumPy, so here an element is only so many bytes.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <type_traits>
#include <utility>

#include "common/tensor.h"
#include "spokert/spokert.h"

namespace spokert::python {

namespace py = pybind11;

using Array = std::pair<SpkDtype, py::array>;

// The view lasts as long as the array does.
inline SpkTensor view_of(const Array& tensor) {
  static_assert(std::is_same_v<py::ssize_t, int64_t>);
  const auto& [dtype, array] = tensor;
  if (!(array.flags() & py::array::c_style) ||
      static_cast<size_t>(array.itemsize()) != spk_dtype_size(dtype)) {
    throw py::value_error("the array is not contiguous, or not of its stated dtype");
  }
  return {dtype, static_cast<int32_t>(array.ndim()), array.shape(), array.data()};
}

// NumPy has these ready, whereas it would have to parse the name of any other.
inline py::dtype dtype_of_size(size_t size) {
  return size == 1   ? py::dtype::of<uint8_t>()
         : size == 2 ? py::dtype::of<uint16_t>()
         : size == 4 ? py::dtype::of<uint32_t>()
                     : py::dtype::of<uint64_t>();
}

// Shares the data with `owner`, or copies it if there is no owner.
inline Array to_array(const SpkTensor& tensor, py::handle owner = {}) {
  const py::dtype bytes = dtype_of_size(spk_dtype_size(tensor.dtype));
  if (owner) return {tensor.dtype, py::array(bytes, shape_of(tensor), tensor.data, owner)};
  // NumPy's own copy would give the GIL up, which is unsafe beneath the executor: see gil.h.
  py::array copy(bytes, shape_of(tensor));
  std::copy_n(static_cast<const char*>(tensor.data), copy.nbytes(),
              static_cast<char*>(copy.mutable_data()));
  return {tensor.dtype, std::move(copy)};
}

}  // namespace spokert::python

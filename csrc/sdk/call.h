// A kernel's view of one run of its node.
#pragma once

#include "common/dtypes.h"
#include "common/error.h"
#include "common/tensor.h"
#include "spokert/provider.h"

namespace spokert {

class Call {
 public:
  explicit Call(const SpkCall& call) : call_(call) {}

  size_t input_count() const { return call_.input_count; }
  // SPK_ABSENT for an input that is left out.
  const SpkTensor& tensor(size_t index) const {
    return index < call_.input_count ? call_.inputs[index] : kAbsentTensor;
  }
  SpkDtype dtype(size_t index) const { return tensor(index).dtype; }
  bool has_input(size_t index) const { return dtype(index) != SPK_ABSENT; }
  Shape shape(size_t index) const;

  // Null for an input that is left out or empty. The signature has vouched for the type.
  template <typename T = void>
  const T* input(size_t index) const {
    return static_cast<const T*>(tensor(index).data);
  }
  // The data of an input of SPK_USE_ON_DEMAND, in the memory that `use` names.
  const void* fetch(size_t index, SpkInputUse use) const;
  // The elements of an int32 or int64 input in host memory, and its only element.
  Shape integers(size_t index) const;
  int64_t integer(size_t index) const;

  // Allocates the output, uninitialised. Null if it is empty.
  template <typename T = void>
  T* output(size_t index, const Shape& shape) const {
    return static_cast<T*>(allocate_output(index, shape));
  }
  // The same in host memory, for a provider that has its own.
  void* host_output(size_t index, const Shape& shape) const;
  // Makes an input the output too, under a shape with as many elements.
  void share(size_t output, size_t input, const Shape& shape) const;

  // Uninitialised working memory, until the end of the call.
  template <typename T>
  T* scratch(const Shape& shape) const {
    return static_cast<T*>(allocate_scratch(element_count(shape) * sizeof(T)));
  }

 private:
  void* allocate_output(size_t index, const Shape& shape) const;
  void* allocate_scratch(size_t size) const;

  const SpkCall& call_;
};

}  // namespace spokert

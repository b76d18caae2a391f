// A tensor during a run, with its copies in the memories that have needed it.
#pragma once

#include <utility>
#include <vector>

#include "common/tensor.h"
#include "core/device.h"

struct SpkResult {
  SpkDtype dtype;
  spokert::Shape shape;
  spokert::Handle data;
};

namespace spokert {

class Value {
 public:
  // Borrows host memory from the plan or the caller.
  explicit Value(const SpkTensor& borrowed);
  // Allocates in the memory that `device` works in.
  Value(SpkDtype dtype, Shape shape, const Device& device);

  // Copies the value to the memory that `device` works in, unless it is there. Only that first
  // call changes the object, so a value that is in place may be shared between threads.
  SpkTensor on(const Device& device);

  // The same data, under a shape with as many elements.
  std::shared_ptr<Value> reshaped(Shape shape) const;

  // Hands over the host copy where nobody else holds it, and a duplicate otherwise.
  SpkResult to_result();

 private:
  const void* on_host();
  const void* in_memory_of(const Device& device);

  SpkDtype dtype_;
  Shape shape_;
  size_t size_;
  const void* host_ = nullptr;
  Handle owned_host_;
  std::vector<std::pair<const Device*, Handle>> device_copies_;
};

}  // namespace spokert

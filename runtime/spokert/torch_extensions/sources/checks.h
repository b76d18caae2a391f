// What a tensor must be before its memory is used directly.
#pragma once

#include <ATen/MemoryOverlap.h>
#include <ATen/core/Tensor.h>
#include <c10/core/InferenceMode.h>

#include <stdexcept>

namespace spokert {

// An item of an argument, as an error names it.
struct Item {
  const char* list;
  size_t index;
  const char* attribute = "";

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw std::invalid_argument(c10::str(list, "[", index, "]", attribute, " ", parts...));
  }
};

// Whether its values simply lie in its storage, on the CPU or a CUDA device.
inline bool is_plain(const at::Tensor& tensor) {
  using Key = c10::DispatchKey;
  constexpr c10::DispatchKeySet kIndirect({Key::Python, Key::Negative, Key::ZeroTensor,
                                           Key::Functionalize, Key::FuncTorchBatched,
                                           Key::FuncTorchGradWrapper});
  return !tensor.key_set().has_any(kIndirect) && (tensor.is_cpu() || tensor.is_cuda()) &&
         tensor.layout() == at::kStrided && !tensor.is_nested() && tensor.has_storage();
}

// Sharded training frees a tensor's storage and keeps its shape.
inline void check_storage(const at::Tensor& tensor, const Item& item) {
  if (tensor.numel() == 0) return;
  const at::IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  int64_t last = tensor.storage_offset();
  for (size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
  if ((last + 1) * tensor.itemsize() > tensor.storage().nbytes()) {
    item.refuse("is larger than its storage. Restore the storage first");
  }
}

inline void check_mutable(const at::Tensor& tensor, const Item& item) {
  if (tensor.is_inference() && !c10::InferenceMode::is_enabled()) {
    item.refuse("was made in inference mode, and cannot be written outside it. Clone it");
  }
}

inline void check_dense(const at::Tensor& tensor, at::ScalarType type, const Item& item) {
  if (!tensor.is_cpu() && !tensor.is_cuda()) {
    item.refuse("is on ", tensor.device(), ". Move it to the CPU or a CUDA device");
  }
  if (!is_plain(tensor)) {
    item.refuse("is sparse, nested, lazy or a wrapper of other tensors. Pass a plain dense one");
  }
  if (tensor.scalar_type() != type)
    item.refuse("is ", tensor.scalar_type(), ", and must be ", type);
  check_storage(tensor, item);
}

inline void check_pair(const at::Tensor& source, const at::Tensor& target, size_t index) {
  const Item item{"fp32_grads", index};
  check_dense(source, at::kHalf, {"fp16_grads", index});
  check_dense(target, at::kFloat, item);
  check_mutable(target, item);
  if (target.sizes() != source.sizes()) {
    item.refuse("has shape ", target.sizes(), ", and must have its source's, ", source.sizes());
  }
  if (target.device() != source.device()) {
    item.refuse("is on ", target.device(), ", and must be with its source, on ", source.device());
  }
  if (at::has_internal_overlap(target) == at::MemOverlap::Yes && target.numel() > 0) {
    item.refuse("is expanded, so its elements share memory. Clone it");
  }
}

}  // namespace spokert

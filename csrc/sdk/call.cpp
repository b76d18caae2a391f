#include "sdk/call.h"

namespace spokert {

Shape Call::shape(size_t index) const { return shape_of(tensor(index)); }

Shape Call::integers(size_t index) const {
  const int64_t count = element_count(shape(index));
  if (dtype(index) == SPK_INT64) return {input<int64_t>(index), input<int64_t>(index) + count};
  if (dtype(index) == SPK_INT32) return {input<int32_t>(index), input<int32_t>(index) + count};
  refuse("input ", index, " must be int32 or int64, not ", dtype_name(dtype(index)));
}

int64_t Call::integer(size_t index) const {
  const Shape values = integers(index);
  if (values.size() != 1) refuse("input ", index, " must be one number, not ", shape(index));
  return values[0];
}

void* Call::allocate_output(size_t index, const Shape& shape) const {
  void* data = nullptr;
  checked(call_.allocate_output, &call_, index, shape.data(), static_cast<int32_t>(shape.size()),
          &data);
  return data;
}

void* Call::host_output(size_t index, const Shape& shape) const {
  void* data = nullptr;
  checked(call_.allocate_host_output, &call_, index, shape.data(),
          static_cast<int32_t>(shape.size()), &data);
  return data;
}

const void* Call::fetch(size_t index, SpkInputUse use) const {
  const void* data = nullptr;
  checked(call_.fetch_input, &call_, index, use, &data);
  return data;
}

void Call::share(size_t output, size_t input, const Shape& shape) const {
  checked(call_.share_output, &call_, output, input, shape.data(),
          static_cast<int32_t>(shape.size()));
}

void* Call::allocate_scratch(size_t size) const {
  void* data = nullptr;
  if (size > 0) checked(call_.allocate_scratch, &call_, size, &data);
  return data;
}

}  // namespace spokert

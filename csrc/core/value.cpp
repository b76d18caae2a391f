#include "core/value.h"

#include <cstring>

#include "common/error.h"

namespace spokert {

Value::Copy Value::owning(Buffer buffer, const Device* device) {
  return {device, buffer.data(), std::move(buffer)};
}

void Value::clear() {
  dtype_ = SPK_ABSENT;
  host_ = {};
  on_devices_.clear();
  loan_.reset();
}

// The callers set the dtype last, so that a value stays unset if anything fails.
void Value::set_shape(const SpkTensor& type) {
  clear();
  shape_.assign(type.shape, type.shape + type.rank);
  size_ = byte_size(type.dtype, shape_);
}

void Value::borrow(const SpkTensor& tensor) {
  set_shape(tensor);
  host_.data = tensor.data;
  dtype_ = tensor.dtype;
}

void Value::borrow(const SpkTensor& tensor, const Device& device, Handle loan) {
  set_shape(tensor);
  borrow_on_device(device, tensor.data);
  loan_ = std::move(loan);
  dtype_ = tensor.dtype;
}

void* Value::allocate(const SpkTensor& type, Pool& pool) {
  set_shape(type);
  Copy copy = owning(pool.acquire(size_), pool.device());
  void* data = copy.owner.data();
  (pool.device() ? on_devices_.emplace_back() : host_) = std::move(copy);
  dtype_ = type.dtype;
  return data;
}

void Value::adopt(const SpkTensor& type, Buffer on_host) {
  set_shape(type);
  host_ = owning(std::move(on_host));
  dtype_ = type.dtype;
}

void Value::share(const Value& other, const SpkTensor& type) {
  set_shape(type);
  if (type.dtype != other.dtype_ || size_ != other.size_) {
    refuse("cannot reshape ", dtype_name(other.dtype_), other.shape_, " to ",
           dtype_name(type.dtype), shape_);
  }
  host_ = other.host_;
  on_devices_ = other.on_devices_;
  loan_ = other.loan_;
  dtype_ = type.dtype;
}

SpkTensor Value::in(Pool& pool, Pool& host) {
  if (size_ == 0) return without_data();
  const Device* device = pool.device();
  const void* data = device ? on_device(*device) : on_host(host);
  if (!data) {
    Buffer uploaded = pool.acquire(size_);
    device->upload(uploaded.data(), on_host(host), size_);
    data = on_devices_.emplace_back(owning(std::move(uploaded), device)).data;
  }
  return view_of(dtype_, shape_, data);
}

SpkTensor Value::isolate(Pool& pool, Pool& host) {
  const Device* device = pool.device();
  const void* data = in(pool, host).data;
  Buffer own = size_ > 0 ? std::move(copy_on(device).owner) : Buffer();
  if (size_ > 0 && !own.is_sole_holder()) {
    Buffer duplicate = pool.acquire(size_);
    if (device) {
      device->copy(duplicate.data(), data, size_);
    } else {
      std::memcpy(duplicate.data(), data, size_);
    }
    own = std::move(duplicate);
  }
  if (device) own.mark_exported();
  const SpkDtype dtype = dtype_;
  clear();
  data = own.data();
  (device ? on_devices_.emplace_back() : host_) = owning(std::move(own), device);
  dtype_ = dtype;
  return view_of(dtype_, shape_, data);
}

// The value must be there.
Value::Copy& Value::copy_on(const Device* device) {
  for (Copy& copy : on_devices_) {
    if (copy.device == device) return copy;
  }
  return host_;
}

const void* Value::on_host(Pool& host) {
  if (!host_.data) {
    const Copy& source = on_devices_.front();
    Buffer downloaded = host.acquire(size_);
    source.device->download(downloaded.data(), source.data, size_);
    host_ = owning(std::move(downloaded));
  }
  return host_.data;
}

const void* Value::on_device(const Device& device) const {
  for (const Copy& copy : on_devices_) {
    if (copy.device == &device) return copy.data;
  }
  return nullptr;
}

void Value::borrow_on_device(const Device& device, const void* data) {
  on_devices_.push_back({&device, data, {}});
}

}  // namespace spokert

#include "core/value.h"

#include <cstdlib>
#include <cstring>
#include <new>

#include "common/error.h"

namespace spokert {
namespace {

constexpr size_t kCacheLine = 64;

Handle allocate_on_host(size_t size) {
  void* data = nullptr;
  if (posix_memalign(&data, kCacheLine, size) != 0) throw std::bad_alloc();
  return {data, std::free};
}

}  // namespace

Value::Value(const SpkTensor& borrowed)
    : dtype_(borrowed.dtype),
      shape_(shape_of(borrowed)),
      size_(byte_size(dtype_, shape_)),
      host_(borrowed.data) {}

Value::Value(SpkDtype dtype, Shape shape, const Device& device)
    : dtype_(dtype), shape_(std::move(shape)), size_(byte_size(dtype_, shape_)) {
  if (size_ == 0) return;
  if (device.has_own_memory()) {
    device_copies_.emplace_back(&device, device.allocate(size_));
  } else {
    owned_host_ = allocate_on_host(size_);
    host_ = owned_host_.get();
  }
}

SpkTensor Value::on(const Device& device) {
  if (size_ == 0) return view_of(dtype_, shape_, nullptr);
  return view_of(dtype_, shape_, device.has_own_memory() ? in_memory_of(device) : on_host());
}

std::shared_ptr<Value> Value::reshaped(Shape shape) const {
  if (byte_size(dtype_, shape) != size_) refuse("cannot reshape ", shape_, " to ", shape);
  auto other = std::make_shared<Value>(*this);
  other->shape_ = std::move(shape);
  return other;
}

SpkResult Value::to_result() {
  if (size_ == 0) return {dtype_, shape_, nullptr};
  const void* data = on_host();
  if (owned_host_.use_count() == 1) return {dtype_, shape_, owned_host_};
  Handle duplicate = allocate_on_host(size_);
  std::memcpy(duplicate.get(), data, size_);
  return {dtype_, shape_, std::move(duplicate)};
}

const void* Value::on_host() {
  if (!host_) {
    const auto& [device, data] = device_copies_.front();
    owned_host_ = allocate_on_host(size_);
    device->download(owned_host_.get(), data.get(), size_);
    host_ = owned_host_.get();
  }
  return host_;
}

const void* Value::in_memory_of(const Device& device) {
  for (const auto& [owner, data] : device_copies_) {
    if (owner == &device) return data.get();
  }
  Handle data = device.allocate(size_);
  device.upload(data.get(), on_host(), size_);
  return device_copies_.emplace_back(&device, std::move(data)).second.get();
}

}  // namespace spokert

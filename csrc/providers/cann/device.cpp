#include "providers/cann/device.h"

#include "common/error.h"

namespace spokert::cann {
namespace {

void require_device(int device_id) {
  uint32_t count = 0;
  SPK_ACL(aclrtGetDeviceCount, &count);
  if (static_cast<uint32_t>(device_id) < count) return;
  Phrase::raise(SPK_PROVIDER_UNAVAILABLE,
                {Device::kDeviceOption, " is ", device_id, ", but the number of NPUs is ", count,
                 ". Check npu-smi info and ASCEND_RT_VISIBLE_DEVICES"});
}

}  // namespace

Device::SavedContext::SavedContext() noexcept {
  if (acl().aclrtGetCurrentContext(&context_) == Status::kSuccess) return;
  // It is no failure that a thread has none. Reading the message keeps it out of a later one.
  context_ = nullptr;
  acl().aclGetRecentErrMsg();
}

Device::SavedContext::~SavedContext() {
  if (context_) acl().aclrtSetCurrentContext(context_);
}

void Device::SavedContext::forget(const Context* doomed) {
  if (context_ == doomed) context_ = nullptr;
}

Device::Turn::Turn(Device& device) : device_(device), lock_(device.mutex_) {
  SPK_ACL(aclrtSetCurrentContext, device.context_);
}

// Creating a context starts its device too. That spares aclrtSetDevice, whose counterpart
// aclrtResetDevice would take the default context from ACL's other users.
Device::Device(const Options& options) : limit_(options.byte_count(kLimitOption, SIZE_MAX)) {
  const int device_id = options.non_negative_int(kDeviceOption, 0);
  require_device(device_id);
  const SavedContext saved;
  SPK_ACL(aclrtCreateContext, &context_, device_id);
  try {
    SPK_ACL(aclrtCreateStream, &stream_);
  } catch (...) {
    acl().aclrtDestroyContext(context_);
    throw;
  }
}

Device::~Device() {
  SavedContext saved;
  saved.forget(context_);
  wait_before_release();
  acl().aclrtDestroyStream(stream_);
  acl().aclrtDestroyContext(context_);
}

// Nothing can be done about a failure here, and a device that is broken says so on its next use.
void Device::wait_before_release() noexcept {
  acl().aclrtSetCurrentContext(context_);
  acl().aclrtSynchronizeStream(stream_);
}

void* Device::allocate(size_t size) {
  const Turn turn(*this);
  if (size > limit_ - in_use_) {
    Phrase::raise(
        SPK_EXECUTION_FAILED,
        {"cannot allocate ", size, " bytes on the NPU: ", in_use_, " are in use, and ",
         kLimitOption, " is ", std::to_string(limit_), ". Raise it, or use a smaller batch"});
  }
  void* data = nullptr;
  SPK_ACL(aclrtMalloc, &data, size, Pages::kHugeFirst);
  try {
    sizes_[data] = size;
  } catch (...) {
    acl().aclrtFree(data);
    throw;
  }
  in_use_ += size;
  return data;
}

void Device::deallocate(void* data) noexcept {
  const std::lock_guard lock(mutex_);
  const SavedContext saved;
  wait_before_release();
  acl().aclrtFree(data);
  in_use_ -= sizes_.extract(data).mapped();
}

void Device::upload(void* to, const void* from_host, size_t size) {
  copy(to, from_host, size, Direction::kToDevice);
}

void Device::download(void* to_host, const void* from, size_t size) {
  copy(to_host, from, size, Direction::kToHost);
}

// aclrtMemcpy does not wait for the stream, whose work may still write the source or read the
// target. aclrtMemcpyAsync would, but wants host memory from aclrtMallocHost.
void Device::copy(void* to, const void* from, size_t size, Direction direction) {
  const Turn turn(*this);
  SPK_ACL(aclrtSynchronizeStream, stream_);
  SPK_ACL(aclrtMemcpy, to, size, from, size, direction);
}

void Device::fill(void* data, uint8_t byte, size_t size) {
  const Turn turn(*this);
  SPK_ACL(aclrtMemsetAsync, data, size, byte, size, stream_);
}

}  // namespace spokert::cann

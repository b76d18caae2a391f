// One session's use of one NPU: a context of its own, and one stream, so all work happens in order.
#pragma once

#include <mutex>
#include <unordered_map>

#include "providers/cann/acl.h"
#include "sdk/options.h"

namespace spokert::cann {

class Device {
 public:
  static constexpr bool kHasOwnMemory = true;
  static constexpr const char* kDeviceOption = "device_id";
  static constexpr const char* kLimitOption = "npu_mem_limit";

  // Gives a thread its current context back at the end of a scope, for ACL's other users.
  class SavedContext {
   public:
    SavedContext() noexcept;
    ~SavedContext();
    SavedContext(const SavedContext&) = delete;
    SavedContext& operator=(const SavedContext&) = delete;

    // ACL cannot leave a thread with no context, so the saved one may be the session's own.
    void forget(const Context* doomed);

   private:
    Context* context_ = nullptr;
  };

  // One thread's turn on the device. ACL leaves it to its caller to order the threads of a stream.
  class Turn {
   public:
    explicit Turn(Device& device);
    Stream* stream() const { return device_.stream_; }

   private:
    Device& device_;
    std::lock_guard<std::mutex> lock_;
    SavedContext saved_;
  };

  explicit Device(const Options& options);
  ~Device();

  bool limits_memory() const { return limit_ != SIZE_MAX; }
  void* allocate(size_t size);
  void deallocate(void* data) noexcept;
  void upload(void* to, const void* from_host, size_t size);
  void download(void* to_host, const void* from, size_t size);
  void fill(void* data, uint8_t byte, size_t size);

 private:
  void copy(void* to, const void* from, size_t size, Direction direction);
  void wait_before_release() noexcept;

  const size_t limit_;
  std::mutex mutex_;
  Context* context_ = nullptr;
  Stream* stream_ = nullptr;
  std::unordered_map<void*, size_t> sizes_;
  size_t in_use_ = 0;
};

}  // namespace spokert::cann

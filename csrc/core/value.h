// A tensor during a run, with its copies in the memories that have needed it.
#pragma once

#include <vector>

#include "common/tensor.h"
#include "core/pool.h"

namespace spokert {

// Copying a value shares its data, which never changes once it is written. Assigning to one and
// clearing it keep the storage of its shape, so a value that is used again allocates nothing.
class Value {
 public:
  bool is_set() const { return dtype_ != SPK_ABSENT; }
  size_t size() const { return size_; }
  const Shape& shape() const { return shape_; }
  SpkTensor without_data() const { return view_of(dtype_, shape_, nullptr); }
  SpkTensor with_any_host_data() const { return view_of(dtype_, shape_, host_.data); }

  void clear();
  // Points to host memory of the plan or the caller.
  void borrow(const SpkTensor& tensor);
  // Points to the caller's memory on a device. Whatever shares that data holds `loan` too.
  void borrow(const SpkTensor& tensor, const Device& device, Handle loan);
  // Takes the dtype and shape of `type`, and returns uninitialised storage.
  void* allocate(const SpkTensor& type, Pool& pool);
  // Takes the dtype and shape of `type`, and data that is already in host memory.
  void adopt(const SpkTensor& type, Buffer on_host);
  // The data of `other`, under a shape with as many elements.
  void share(const Value& other, const SpkTensor& type);

  // Copies the value to `pool`'s memory, by way of `host`, unless it is there.
  SpkTensor in(Pool& pool, Pool& host);
  // The same, to hand it out: the data is copied if anything else holds it, and is kept only there.
  SpkTensor isolate(Pool& pool, Pool& host);

  // For constants, whose copies the session owns.
  const void* on_device(const Device& device) const;
  void borrow_on_device(const Device& device, const void* data);
  void forget_host_data() { host_ = {}; }

 private:
  struct Copy {
    const Device* device = nullptr;
    const void* data = nullptr;
    Buffer owner;  // empty where the data is borrowed
  };

  static Copy owning(Buffer buffer, const Device* device = nullptr);
  void set_shape(const SpkTensor& type);
  const void* on_host(Pool& host);
  Copy& copy_on(const Device* device);

  SpkDtype dtype_ = SPK_ABSENT;
  Shape shape_;
  size_t size_ = 0;
  Copy host_;
  std::vector<Copy> on_devices_;
  Handle loan_;
};

// What each of the plan's values holds at one moment of one run.
using Frame = std::vector<Value>;

}  // namespace spokert

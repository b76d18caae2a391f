// A GPU's primary context, which spokert shares with cuBLAS and any other library in the process.
//
// It is never released, as CUDA's own runtime does not release it. The last release would reset it
// beneath the state that cuBLAS keeps for the process, and the next session would start a new one.
#pragma once

#include <memory>
#include <type_traits>

#include "providers/cuda/driver.h"

namespace spokert::cuda {

class Context {
 public:
  // Makes the context current for a scope, and then restores the thread's own.
  class Scope {
   public:
    explicit Scope(const Context& context) { SPK_CUDA(cuCtxPushCurrent, context.context_); }
    ~Scope() { pop(); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
  };

  explicit Context(int device_id);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  CUdevice gpu() const { return gpu_; }
  int device_id() const { return device_id_; }

  // Runs clean-up code in the context. Nothing can be done about a failure there, and a context
  // that is broken says so on its next use.
  template <typename Body>
  void clean_up(Body body) const noexcept {
    const bool entered = driver().cuCtxPushCurrent(context_) == CUDA_SUCCESS;
    body();
    if (entered) pop();
  }

  template <typename Handle>
  using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

  // Takes over a handle that has to be destroyed in this context.
  template <typename Handle, typename Destroy>
  Owned<Handle> own(Handle handle, Destroy destroy) const {
    return {handle, [this, destroy](Handle done) { clean_up([&] { destroy(done); }); }};
  }

 private:
  static void pop();

  int device_id_;
  CUdevice gpu_ = 0;
  CUcontext context_ = nullptr;
};

}  // namespace spokert::cuda

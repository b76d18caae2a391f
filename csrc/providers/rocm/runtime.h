// The HIP runtime. It is loaded on first use, so that this library loads on a machine without one.
#pragma once

#include "providers/rocm/hip.h"

namespace spokert::rocm {

struct Runtime {
#define SPK_MEMBER(Result, function, ...) Result (*function)(__VA_ARGS__);
  SPK_HIP_FUNCTIONS(SPK_MEMBER)
#undef SPK_MEMBER
};

// Throws, saying what to install, if the runtime is missing.
const Runtime& hip();

// Throws unless the status is kSuccess.
void check(Status status, const char* function);

// Calls a function of the runtime, and throws if it fails.
#define SPK_HIP(function, ...) \
  ::spokert::rocm::check(::spokert::rocm::hip().function(__VA_ARGS__), #function)

// A GPU that is known to exist.
class Gpu {
 public:
  // Makes the GPU current for a scope, and then restores the thread's own.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    int previous_ = 0;
    bool has_switched_;
  };

  explicit Gpu(int id);

  int id() const { return id_; }

 private:
  int id_;
};

}  // namespace spokert::rocm

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>

namespace spokert::cpu {

class ThreadPool {
 public:
  // Refers to a function of (begin, end). Unlike std::function, it never allocates.
  class Body {
   public:
    template <typename Function>
    Body(const Function& function)
        : function_(&function), call_([](const void* erased, int64_t begin, int64_t end) {
            (*static_cast<const Function*>(erased))(begin, end);
          }) {}

    void operator()(int64_t begin, int64_t end) const { call_(function_, begin, end); }

   private:
    const void* function_;
    void (*call_)(const void*, int64_t, int64_t);
  };

  // The calling thread counts as one. Zero means one for each CPU that the process may use.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return size_; }

  // Covers [0, count) with calls of `body`, in chunks large enough to be worth a thread; `cost` is
  // roughly the arithmetic operations for one item. If the pool is in use, by another thread or by
  // an enclosing call, the caller does the work alone instead of waiting.
  void for_ranges(int64_t count, int64_t cost, Body body);

 private:
  class Workers;

  int size_;
  std::unique_ptr<Workers> workers_;
  pid_t owner_;  // A forked child has none of the workers.
};

}  // namespace spokert::cpu

// Blocks run one after another. A block's threads are fibers, each of which runs until its next
// barrier, so a missing barrier gives a wrong result every time.
#include "host_kernels.h"

#include <math.h>
#include <stdlib.h>
#include <ucontext.h>

#include <tuple>
#include <utility>

namespace {

struct Dimensions {
  unsigned x;
};
Dimensions threadIdx, blockIdx, blockDim, gridDim;

// swapcontext() makes a system call each time, so it only starts a fiber.
struct Place {
  void* registers[5];
};

struct Fiber {
  Place place;
  bool started, finished;
  char stack[32 * 1024];
};

constexpr unsigned kMaxThreads = 1024;
Fiber fibers[kMaxThreads];
Place scheduler;
const std::function<void()>* thread_body;
bool in_fiber;

[[gnu::noinline]] void jump(Place& to) { __builtin_longjmp(to.registers, 1); }

[[gnu::noinline]] void switch_from(Place& from, Place& to) {
  if (__builtin_setjmp(from.registers) == 0) jump(to);
}

void __syncthreads() {
  if (!in_fiber) abort();  // Thread 0 did not come here.
  switch_from(fibers[threadIdx.x].place, scheduler);
}

void fiber_main() {
  for (Fiber& fiber = fibers[threadIdx.x];; switch_from(fiber.place, scheduler)) {
    (*thread_body)();
    fiber.finished = true;
  }
}

[[gnu::noinline]] void start(Fiber& fiber) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
  makecontext(&context, fiber_main, 0);
  if (__builtin_setjmp(scheduler.registers) == 0) setcontext(&context);
}

// Runs a thread up to its next barrier, and says whether it has ended instead.
bool resume(unsigned thread) {
  Fiber& fiber = fibers[threadIdx.x = thread];
  fiber.finished = false;
  in_fiber = true;
  std::exchange(fiber.started, true) ? switch_from(scheduler, fiber.place) : start(fiber);
  in_fiber = false;
  return fiber.finished;
}

// A barrier that only some threads reach is undefined on a GPU, and fatal here.
void run_block() {
  if (resume(0)) {
    for (threadIdx.x = 1; threadIdx.x < blockDim.x; ++threadIdx.x) (*thread_body)();
    return;
  }
  for (bool finished = false;; finished = resume(0)) {
    for (unsigned thread = 1; thread < blockDim.x; ++thread) {
      if (resume(thread) != finished) abort();
    }
    if (finished) return;
  }
}

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& body) {
  gridDim.x = blocks;
  blockDim.x = threads;
  thread_body = &body;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block();
}

}  // namespace

#define __device__
#define __shared__ static
#include "gpu/kernels.cu"

namespace doubles {
namespace {

using namespace spokert::gpu;

// Null stands for a tensor that is empty or left out, and crashes if it is used.
template <typename T>
bool is_usable(const T& argument) {
  if constexpr (std::is_same_v<T, Input> || std::is_same_v<T, Output>) {
    return is_usable(argument.data);
  } else if constexpr (std::is_pointer_v<T>) {
    return !argument || gpu().memory.holds(argument, 1);
  }
  return true;
}

template <typename... Parameters>
std::function<void()> bind(void (*kernel)(Parameters...), const Launch& launch) {
  void** next = launch.arguments;
  const std::tuple<Parameters...> arguments{*static_cast<Parameters*>(*next++)...};
  if (!std::apply([](const auto&... each) { return (is_usable(each) && ...); }, arguments)) {
    return nullptr;
  }
  return [=] { run_grid(launch.blocks, launch.threads, [&] { std::apply(kernel, arguments); }); };
}

template <auto kKernel>
std::function<void()> host_kernel(const Launch& launch) {
  return bind(kKernel, launch);
}

}  // namespace

HostKernel find_host_kernel(const std::string& name) {
  static const std::map<std::string, HostKernel> kernels = {
      {"spk_copy", host_kernel<spk_copy>},
      {"spk_fill", host_kernel<spk_fill>},
      {"spk_gather", host_kernel<spk_gather>},
      {"spk_map_integers", host_kernel<spk_map_integers>},
      {"spk_map_reals", host_kernel<spk_map_reals>},
      {"spk_normalize", host_kernel<spk_normalize>},
      {"spk_pool", host_kernel<spk_pool>},
      {"spk_reduce", host_kernel<spk_reduce>},
      {"spk_softmax", host_kernel<spk_softmax>},
      {"spk_unfold", host_kernel<spk_unfold>},
  };
  const auto found = kernels.find(name);
  return found == kernels.end() ? nullptr : found->second;
}

}  // namespace doubles

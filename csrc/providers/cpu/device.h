// What one session's CPU kernels share.
#pragma once

#include <vector>

#include "providers/cpu/thread_pool.h"
#include "providers/cpu/weight_store.h"
#include "sdk/kernel.h"

namespace spokert {
class Options;
}

namespace spokert::cpu {

namespace simd {
struct IntegerKernels;
struct Kernels;
}  // namespace simd

struct Device {
  static constexpr bool kHasOwnMemory = false;

  explicit Device(const Options& options);

  ThreadPool pool;
  const simd::Kernels& simd;  // those of the chosen instruction set
  const simd::IntegerKernels& integers;
  const bool allows_winograd;
  WeightStore weights;
};

// operators/NAME.cpp defines `Operators NAME_operators()`. No two rows may accept the same node.
using Operators = std::vector<Operator<Device>>;

}  // namespace spokert::cpu

// Launching kernels, and running the simplest of them on the host where the data is a shape.
#pragma once

#include "gpu/kernels.h"
#include "providers/gpu/device.h"
#include "sdk/kernel.h"

namespace spokert::gpu {

// The dtypes of gpu::Type. Those of other types can only be moved.
constexpr DtypeSet kReals = kFloat32 | kFloat16;
constexpr DtypeSet kSignedNumbers = kReals | kInt32 | kInt64 | dtype_set(SPK_INT8);
constexpr DtypeSet kComputedNumbers = kSignedNumbers | dtype_set(SPK_UINT8);
constexpr DtypeSet kComputed = kComputedNumbers | kBool;

inline Input input_of(const SpkTensor& tensor) { return {tensor.data, Type(tensor.dtype)}; }

template <typename Data>
Data* advanced(Data* data, int64_t elements, SpkDtype dtype) {
  using Byte = std::conditional_t<std::is_const_v<Data>, const char, char>;
  return static_cast<Byte*>(data) + elements * static_cast<int64_t>(dtype_size(dtype));
}

Grid grid_for(int64_t threads);

// The most bytes that a kernel can move at a time between two addresses, in runs of `bytes`.
int widest_unit(const void* from, const void* to, int64_t bytes);

// Both throw if there are too many axes. The operands must broadcast to `shape`.
void add_axis(Walk& walk, const Walk::Axis& axis);
Walk walk_over(const Shape& shape, const SpkTensor* operands, size_t count);

// Where a call works. Shapes and what is computed from them stay in host memory: on the device,
// each use of one would wait for all the work before it.
class Site {
 public:
  // For an output of `dtype` and `shape`, made from the first inputs, which are on demand.
  Site(const Call& call, size_t inputs, SpkDtype dtype, const Shape& shape);

  bool is_host() const { return is_host_; }
  SpkTensor input(size_t index) const;
  void* output(size_t index, const Shape& shape) const;

 private:
  const Call& call_;
  bool is_host_;
};

// Marks a node's inputs: the first `count` as on demand, and the others as wanted on the host.
Kernel on_demand(Kernel kernel, const Node& node, size_t count);

// A kernel with a thread for each element, and the function of gpu/elements.h that each one calls.
template <typename Signature, auto kElement>
class Elementwise {
 public:
  Elementwise(Device& device, const char* name) : launch_(device, name) {}

  template <typename... Arguments>
  void operator()(bool on_host, int64_t count, const Arguments&... arguments) const {
    if (!on_host && count > 0) return launch_(grid_for(count), arguments...);
    for (Index i = 0; i < count; ++i) kElement(i, arguments...);
  }

 private:
  Launcher<Signature> launch_;
};

}  // namespace spokert::gpu

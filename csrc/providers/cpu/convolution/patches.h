// Finds the windows of a channels-last input, so that a convolution can be a matrix product.
#pragma once

#include <vector>

#include "ops/layers.h"
#include "ops/window.h"
#include "providers/cpu/device.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {

// T is float or uint8_t.
template <typename T>
class Patches {
 public:
  // If a window leaves the images, they are copied into scratch memory with `padding` around them.
  Patches(Device& device, const Call& call, const ops::Window& window, int64_t batch,
          int64_t channels, const T* x, T padding);

  // One group's inputs at each tap. Those that touch in memory are one span.
  std::vector<simd::Span> spans(const ops::Filter& filter) const;
  // Where the windows of `count` output pixels start, from the flat index `first` on.
  void find(int64_t channel, int64_t first, int64_t count, const T** starts) const;

 private:
  const ops::Window& window_;
  const T* data_;
  Shape strides_;  // of the batch, and then of each spatial axis
};

}  // namespace spokert::cpu

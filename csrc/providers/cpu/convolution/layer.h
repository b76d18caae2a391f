// The ways to compute a channels-last convolution. Each prepares the weights in its own form.
#pragma once

#include <functional>

#include "ops/layers.h"
#include "ops/window.h"
#include "providers/cpu/packing.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {

struct Filter : ops::Filter {
  const float* data;
};

// One call. The output is not empty.
struct Images {
  const Call& call;
  const ops::Window& window;
  int64_t batch;
  const float* x;
  float* y;
  simd::Epilogue epilogue;
};

using Layer = std::function<void(const Images&)>;

// Any convolution, as a product whose rows are windows of the input.
Layer direct_layer(Device& device, const Filter& filter, const Allocate& allocate);
// One input and a few outputs for each group.
Layer depthwise_layer(Device& device, const Filter& filter, const Allocate& allocate);
// ConvTranspose, with one input and one output for each group.
Layer transposed_depthwise_layer(Device& device, const Filter& filter, const Allocate& allocate);
// 3 x 3, one group, no stride or dilation, and a vector's worth of inputs and of outputs. Each
// `tile` x `tile` outputs, 2 or 4, take 16 or 36 multiplications in place of 36 or 144.
Layer winograd_layer(Device& device, const Filter& filter, int64_t tile, const Allocate& allocate);

}  // namespace spokert::cpu

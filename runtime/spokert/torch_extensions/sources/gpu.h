// Work for a CUDA device, queued on PyTorch's current stream there.
#pragma once

#include <ATen/core/Tensor.h>

#include "spans.h"

namespace spokert::gpu {

// Waits for the stream, to say whether any result is inf or NaN.
bool unscale(c10::Device device, const Spans& spans, float scale);
void zero(c10::Device device, const Spans& spans);
// The caller has checked the matrices: none is empty, and c is contiguous.
void gemm(at::Tensor a, at::Tensor b, const at::Tensor& c);

}  // namespace spokert::gpu

// The kernels' signatures. The host includes them too, so that a launch is type-checked.
//
// Device code includes no other header: NVRTC has no standard library.
#pragma once

#if defined(__CUDACC__) || defined(__HIP__)
#define SPK_KERNEL extern "C" __global__
#else
#define SPK_KERNEL extern "C"
#endif

namespace spokert::gpu {

using Index = long long;

constexpr int kMaxAxes = 16;
constexpr int kMaxBlockSize = 256;

// ops::Broadcast, in a form that can be passed by value.
struct Walk {
  Index count;
  int axes;
  Index extents[kMaxAxes], a_strides[kMaxAxes], b_strides[kMaxAxes];
};

}  // namespace spokert::gpu

// These three work with a grid of any size.
SPK_KERNEL void spk_add_f32(spokert::gpu::Walk walk, const float* a, const float* b, float* y);
SPK_KERNEL void spk_scale_f32(spokert::gpu::Walk walk, float factor, const float* a, float* y);
SPK_KERNEL void spk_relu_f32(spokert::gpu::Index count, const float* x, float* y);

// A block takes a line at a time. Its size must be a power of two, at most kMaxBlockSize.
SPK_KERNEL void spk_softmax_f32(spokert::gpu::Index lines, spokert::gpu::Index length,
                                spokert::gpu::Index inner, const float* x, float* y);

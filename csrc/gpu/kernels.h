// The kernels' signatures. The host includes them too, so that a launch is type-checked.
//
// Device code includes no system header, since NVRTC has none, and assumes no size of a warp.
#pragma once

#include "../common/activation.h"

#if defined(__CUDACC__) || defined(__HIP__)
#define SPK_KERNEL extern "C" __global__
#define SPK_DEVICE __device__ inline
#else
#define SPK_KERNEL extern "C"
#define SPK_DEVICE inline
#endif

namespace spokert::gpu {

using Index = long long;

constexpr int kMaxAxes = 16, kMaxOperands = 3, kSpatialAxes = 3;
constexpr int kBlockSize = 256;

// The types that kernels compute with, numbered as SpkDtype is. A kernel branches on the type,
// which is the same for all its threads, and so is compiled once instead of once for each.
enum class Type : int {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10
};

// `data` is null for a tensor that is left out or empty.
struct Input {
  const void* data;
  Type type;
};

struct Output {
  void* data;
  Type type;
};

// Where each operand's element lies, for each of `count` positions.
struct Walk {
  struct Axis {
    Index extent, strides[kMaxOperands];
  };

  Index count;
  int rank;             // at least 1
  Axis axes[kMaxAxes];  // innermost first
};

// clang-format off
enum class Operation : int {
  kConvert, kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kNegate, kAbsolute,
  kEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual, kAnd, kOr, kXor, kNot, kSelect, kClip,
  kLeak,
  // Only for reals.
  kAddThree, kIsNan, kPower, kRoot, kLogarithm, kReciprocal, kFloor, kCeil
};
// clang-format on

// Gather, with its data seen as [outer, extent, inner] and its output as [outer, indices, inner].
struct Lookup {
  Index extent, indices, inner;
};

// A window over channels-last images. Axes that the images lack have an extent of 1.
struct Window {
  struct Axis {
    Index input, output, kernel, stride, dilation, pad_begin, pad_end;
  };

  Axis axes[kSpatialAxes];  // innermost first
  Index groups, group_channels;
};

enum class Pooling : int { kMaximum, kAverage, kAverageWithPadding, kWeightedSum };

// The elements that are combined, and the team of threads that takes each line of them.
struct Lines {
  Walk starts, along;
  // Powers of two. A team's threads are `spacing` apart: either 1, or kBlockSize / team_size where
  // neighbouring lines lie side by side. Either way, neighbouring threads read neighbours.
  int team_size, spacing;
};

enum class Reduction : int { kSum, kMean, kMaximum, kMinimum, kSumOfSquares, kNorm };

// All take blocks of kBlockSize threads, and any number of them. Where there is a `unit`, that many
// bytes are moved at a time: 1, 2, 4, 8 or 16, to which both pointers are aligned.

// y = activation(operation(a, b, c)), computed in float32 or in int64. An input may be y itself.
SPK_KERNEL void spk_map_reals(Walk walk, Operation operation, Activation activation, Input a,
                              Input b, Input c, Output y);
SPK_KERNEL void spk_map_integers(Walk walk, Operation operation, Input a, Input b, Input c,
                                 Output y);
// The walk's first operand is x, and its second y.
SPK_KERNEL void spk_copy(Walk walk, int unit, const void* x, void* y);
// Each element is the first bytes of `bits`.
SPK_KERNEL void spk_fill(Index count, int unit, Index bits, void* y);
// The indices have been checked.
SPK_KERNEL void spk_gather(Index count, Lookup lookup, int unit, const void* x, Input indices,
                           void* y);

// Writes the windows from `first` on as rows of [group, tap, channel], with zeros for padding.
SPK_KERNEL void spk_unfold(Index count, Window window, Index first, int unit, const void* x,
                           void* y);
// Each channel of x is a group, which yields `group_channels` of y. The weights are [tap, channel].
SPK_KERNEL void spk_pool(Index count, Window window, Pooling pooling, Input x, Input weights,
                         Output y);

SPK_KERNEL void spk_reduce(Lines lines, Reduction reduction, Input x, Output y);
SPK_KERNEL void spk_softmax(Lines lines, bool logarithm, Input x, Output y);
// The walk is over x, and its first two operands are the scale and the bias.
SPK_KERNEL void spk_normalize(Lines lines, Walk walk, float epsilon, Input x, Input scale,
                              Input bias, Output y, Output means, Output inverse_deviations);

}  // namespace spokert::gpu

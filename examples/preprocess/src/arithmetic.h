// What the CPU's loops and the GPU's kernels both compute.
#pragma once

#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#define PREPROCESS_SHARED __host__ __device__
#else
#define PREPROCESS_SHARED
#endif

namespace preprocess {

// Some elements of a tensor, as nested loops with the outermost first. It has at least one.
struct Walk {
  static constexpr int kMostLoops = 8;

  int loops = 1;
  int64_t extents[kMostLoops] = {1}, strides[kMostLoops] = {1};
  int64_t count = 1;

  PREPROCESS_SHARED int64_t offset(int64_t index) const {
    int64_t sum = 0;
    for (int loop = loops - 1; loop > 0; --loop) {
      sum += index % extents[loop] * strides[loop];
      index /= extents[loop];
    }
    return sum + index * strides[0];
  }
};

// The elements that Normalize takes together are at `groups.offset(g) + members.offset(m)`.
struct Normalization {
  Walk groups, members;
  double freedom, epsilon, scale, shift;

  // What multiplies a distance from the mean, given the sum of their squares.
  PREPROCESS_SHARED double factor(double squares) const {
    const double variance = (freedom > 0 ? squares / freedom : 0) + epsilon;
    return variance == 0 ? 0 : scale / sqrt(variance);
  }
};

}  // namespace preprocess

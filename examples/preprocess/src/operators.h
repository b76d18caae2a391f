// What each operator means, apart from any device. Bad attributes and shapes throw.
#pragma once

#include <spokert/plugin.hpp>

#include "arithmetic.h"

namespace preprocess {

using spk::Shape;

class Normalize {
 public:
  explicit Normalize(const SpkNode& node);

  Shape output_shape(const Shape& input) const;
  Normalization plan(const Shape& input) const;

 private:
  Shape axes_;
  int64_t ddof_;
  float epsilon_, scale_, shift_;
};

// Elements that Erase sets to one value.
struct Patch {
  int64_t start;
  Walk walk;
  float value;
};

class Erase {
 public:
  explicit Erase(const SpkNode& node);

  Shape output_shape(const Shape& input) const;
  std::vector<Patch> patches(const Shape& input) const;

 private:
  std::vector<size_t> axes_of(const Shape& input) const;
  // The first index that coordinate `at` covers along an axis, and the one after the last.
  std::pair<int64_t, int64_t> span(size_t at, int64_t extent) const;

  std::vector<float> anchor_, shape_, fill_;
  Shape axes_;
  int64_t channel_axis_;
  bool normalized_anchor_, normalized_shape_, centered_;
};

// The input as `sequences` of `length` frames, each of `frame` elements.
struct Frames {
  int64_t sequences, length, frame;
};

class SequenceRearrange {
 public:
  explicit SequenceRearrange(const SpkNode& node);

  Shape output_shape(const Shape& input) const;
  Frames frames(const Shape& input) const;
  const Shape& order() const { return order_; }

 private:
  Shape order_;
  int64_t axis_;
};

int64_t element_count(const Shape& shape);

// The kernels. Those of cuda.cu are only in a build that has PREPROCESS_CUDA.
namespace cpu {
void run(const Normalize& op, const SpkKernelContext& context, const SpkCall& call);
void run(const Erase& op, const SpkKernelContext& context, const SpkCall& call);
void run(const SequenceRearrange& op, const SpkKernelContext& context, const SpkCall& call);
}  // namespace cpu
namespace cuda {
void run(const Normalize& op, const SpkKernelContext& context, const SpkCall& call);
void run(const Erase& op, const SpkKernelContext& context, const SpkCall& call);
void run(const SequenceRearrange& op, const SpkKernelContext& context, const SpkCall& call);
}  // namespace cuda

}  // namespace preprocess

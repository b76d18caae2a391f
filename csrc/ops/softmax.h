// Which elements Softmax normalises together.
#pragma once

#include "common/tensor.h"
#include "sdk/node.h"

namespace spokert::ops {

// A tensor seen as [outer, length, inner], to be reduced along the middle axis.
struct Reduction {
  int64_t outer, length, inner;
};

class SoftmaxOp {
 public:
  explicit SoftmaxOp(const Node& node);

  // Throws if the axis is out of range.
  Reduction resolve(const Shape& shape) const;

 private:
  bool flattens_;  // Before opset 13, all axes from `axis` on count as one.
  int64_t axis_;
};

}  // namespace spokert::ops

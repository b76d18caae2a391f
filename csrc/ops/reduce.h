// Which elements a reduction combines.
#pragma once

#include <vector>

#include "sdk/call.h"
#include "sdk/node.h"

namespace spokert::ops {

// Some axes of a dense tensor, with neighbours merged.
struct AxisGroup {
  struct Axis {
    int64_t extent, stride;
  };

  Axis innermost{1, 0};
  std::vector<Axis> outer;  // from the inside out
  int64_t outer_count = 1;

  int64_t count() const { return innermost.extent * outer_count; }
  // Where the run along the innermost axis with this index begins.
  int64_t offset(int64_t run) const;
};

struct ReduceLayout {
  Shape shape;  // of the result, whose elements are in the order of `kept`
  AxisGroup kept, reduced;
};

// Throws if an axis is out of range.
ReduceLayout reduce_layout(const Shape& input, const Shape& axes, bool keep_dims);

// Any of the Reduce operators, whose axes are an attribute or, in later versions, an input.
class ReduceOp {
 public:
  explicit ReduceOp(const Node& node);

  ReduceLayout resolve(const Call& call) const;

 private:
  Shape axes_;
  bool keep_dims_, no_axes_means_all_;
};

}  // namespace spokert::ops

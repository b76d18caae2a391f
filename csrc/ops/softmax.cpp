#include "ops/softmax.h"

namespace spokert::ops {

SoftmaxOp::SoftmaxOp(const Node& node)
    : flattens_(node.version() < 13), axis_(node.integer("axis", flattens_ ? 1 : -1)) {}

Reduction SoftmaxOp::resolve(const Shape& shape) const {
  const auto first = shape.begin() + axis_of(axis_, shape);
  const auto last = flattens_ ? shape.end() : first + 1;
  return {element_count({shape.begin(), first}), element_count({first, last}),
          element_count({last, shape.end()})};
}

}  // namespace spokert::ops

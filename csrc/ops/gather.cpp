#include "ops/gather.h"

#include "common/error.h"
#include "ops/extents.h"

namespace spokert::ops {

Gather::Gather(const Shape& data, const Shape& indices, int64_t signed_axis)
    : axis(axis_of(signed_axis, data)),
      outer(count_between(data, 0, axis)),
      extent(data[axis]),
      inner(count_between(data, axis + 1, data.size())),
      count(element_count(indices)),
      shape(data) {
  shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());
}

void refuse_index(int64_t index, size_t axis, int64_t extent) {
  if (extent == 0) refuse("index ", index, " is out of range for axis ", axis, ", which is empty");
  refuse("index ", index, " is out of range for axis ", axis, ": it must be from ", -extent, " to ",
         extent - 1);
}

}  // namespace spokert::ops

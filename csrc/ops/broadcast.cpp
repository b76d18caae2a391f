#include "ops/broadcast.h"

#include <algorithm>

#include "common/error.h"

namespace spokert::ops {
namespace {

int64_t extent_from_end(const SpkTensor& tensor, size_t position) {
  const auto rank = static_cast<size_t>(tensor.rank);
  return position < rank ? tensor.shape[rank - 1 - position] : 1;
}

[[noreturn]] void refuse_shapes(const SpkTensor* operands, size_t count) {
  while (count > 2 && operands[count - 1].dtype == SPK_ABSENT) --count;
  std::string shapes = describe(shape_of(operands[0]));
  for (size_t i = 1; i < count; ++i) {
    shapes += (i + 1 < count ? ", " : " and ") + describe(shape_of(operands[i]));
  }
  refuse("shapes ", shapes, " do not broadcast");
}

bool continues(const BroadcastAxes::Axis& inner, const BroadcastAxes::Axis& outer) {
  for (size_t i = 0; i < BroadcastAxes::kMaxOperands; ++i) {
    if (outer.strides[i] != inner.strides[i] * inner.extent) return false;
  }
  return true;
}

}  // namespace

Shape broadcast_shape(const SpkTensor* operands, size_t count) {
  int32_t rank = 0;
  for (size_t i = 0; i < count; ++i) rank = std::max(rank, operands[i].rank);
  Shape shape(rank, 1);
  for (size_t position = 0; position < shape.size(); ++position) {
    int64_t& extent = shape.rbegin()[position];
    for (size_t i = 0; i < count; ++i) {
      const int64_t given = extent_from_end(operands[i], position);
      if (extent == 1) extent = given;
      if (given != 1 && given != extent) refuse_shapes(operands, count);
    }
  }
  return shape;
}

BroadcastAxes::BroadcastAxes(const Shape& shape, const SpkTensor* operands, size_t count) {
  const int64_t elements = element_count(shape);
  if (elements <= 1) {
    axes[rank++] = {elements, {1, 1, 1}};
    return;
  }
  int64_t strides[kMaxOperands] = {1, 1, 1};
  for (size_t position = 0; position < shape.size(); ++position) {
    Axis axis{shape.rbegin()[position], {}};
    if (axis.extent == 1) continue;
    for (size_t i = 0; i < count; ++i) {
      if (extent_from_end(operands[i], position) == 1) continue;
      axis.strides[i] = strides[i];
      strides[i] *= axis.extent;
    }
    if (rank > 0 && continues(axes[rank - 1], axis)) {
      axes[rank - 1].extent *= axis.extent;
    } else {
      axes[rank++] = axis;
    }
  }
}

Broadcast broadcast(const Shape& a, const Shape& b) {
  const SpkTensor operands[] = {view_of(SPK_ABSENT, a, nullptr), view_of(SPK_ABSENT, b, nullptr)};
  Broadcast walk{broadcast_shape(operands, 2), 0, {}};
  walk.count = element_count(walk.shape);
  const BroadcastAxes merged(walk.shape, operands, 2);
  for (size_t i = 0; i < merged.rank; ++i) {
    const auto& [extent, strides] = merged.axes[i];
    walk.axes.push_back({extent, strides[0], strides[1]});
  }
  return walk;
}

std::pair<int64_t, int64_t> Broadcast::offsets(int64_t index) const {
  int64_t a = 0, b = 0;
  for (const Axis& axis : axes) {
    a += index % axis.extent * axis.a_stride;
    b += index % axis.extent * axis.b_stride;
    index /= axis.extent;
  }
  return {a, b};
}

}  // namespace spokert::ops

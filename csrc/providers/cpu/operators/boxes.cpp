// NonMaxSuppression.
#include <algorithm>
#include <optional>

#include "providers/cpu/device.h"
#include "providers/cpu/order.h"

namespace spokert::cpu {
namespace {

struct Box {
  float left, top, right, bottom;

  static Box from_corners(const float* v) {
    return {std::min(v[1], v[3]), std::min(v[0], v[2]), std::max(v[1], v[3]), std::max(v[0], v[2])};
  }
  static Box from_centre(const float* v) {
    return {v[0] - v[2] / 2, v[1] - v[3] / 2, v[0] + v[2] / 2, v[1] + v[3] / 2};
  }

  float area() const { return (right - left) * (bottom - top); }
  bool overlaps(const Box& other, float threshold) const {
    const float width = std::min(right, other.right) - std::max(left, other.left);
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    if (width <= 0 || height <= 0) return false;
    return width * height / (area() + other.area() - width * height) > threshold;
  }
};

template <typename T>
std::optional<T> optional_scalar(const Call& call, size_t index) {
  const int64_t count = call.has_input(index) ? element_count(call.shape(index)) : 0;
  if (count > 1) refuse("input ", index, " must be one number, not ", call.shape(index));
  return count == 1 ? std::optional(*call.input<T>(index)) : std::nullopt;
}

class Suppression {
 public:
  Suppression(const Call& call, bool centred)
      : box_at_(centred ? Box::from_centre : Box::from_corners),
        most_(optional_scalar<int64_t>(call, 2).value_or(0)),
        overlap_(optional_scalar<float>(call, 3).value_or(0)),
        least_score_(optional_scalar<float>(call, 4)) {}

  // The boxes of one class that survive, best first.
  Shape survivors(const float* boxes, const float* scores, int64_t count) const {
    Shape candidates, chosen;
    std::vector<float> passing;
    for (int64_t i = 0; i < count; ++i) {
      if (least_score_ && !(scores[i] > *least_score_)) continue;
      candidates.push_back(i);
      passing.push_back(scores[i]);
    }
    const Shape shape{static_cast<int64_t>(passing.size())};
    std::vector<Box> kept;
    for (const int64_t place :
         leading(all_keys(view_of(SPK_FLOAT32, shape, passing.data())), shape[0], true)) {
      if (static_cast<int64_t>(kept.size()) >= most_) break;
      const Box box = box_at_(boxes + 4 * candidates[place]);
      const auto hides = [&](const Box& better) { return better.overlaps(box, overlap_); };
      if (std::any_of(kept.begin(), kept.end(), hides)) continue;
      kept.push_back(box);
      chosen.push_back(candidates[place]);
    }
    return chosen;
  }

 private:
  Box (*box_at_)(const float*);
  int64_t most_;
  float overlap_;
  std::optional<float> least_score_;
};

Kernel non_max_suppression(Device& device, const Node& node) {
  return [&device, centred = node.flag("center_point_box")](const Call& call) {
    constexpr int64_t kCostOfBox = 8;
    const Shape scores = call.shape(1);
    if (scores.size() != 3 || call.shape(0) != Shape{scores[0], scores[2], 4}) {
      refuse("boxes and scores must be [N, boxes, 4] and [N, classes, boxes], not ", call.shape(0),
             " and ", scores);
    }
    const Suppression rule(call, centred);
    const int64_t classes = scores[1], count = scores[2],
                  lines = count > 0 ? scores[0] * classes : 0;
    std::vector<Shape> chosen(lines);
    device.pool.for_ranges(lines, count * kCostOfBox, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        chosen[i] = rule.survivors(call.input<float>(0) + i / classes * count * 4,
                                   call.input<float>(1) + i * count, count);
      }
    });
    Shape rows;
    for (int64_t i = 0; i < lines; ++i) {
      for (const int64_t box : chosen[i]) rows.insert(rows.end(), {i / classes, i % classes, box});
    }
    auto* y = call.output<int64_t>(0, {static_cast<int64_t>(rows.size() / 3), 3});
    std::copy(rows.begin(), rows.end(), y);
  };
}

}  // namespace

Operators boxes_operators() {
  return {
      {{"NonMaxSuppression", 10, 11, "T T l? T? T? -> l", kFloat32}, non_max_suppression},
  };
}

}  // namespace spokert::cpu

// Runs one of ACL's built-in operators.
#pragma once

#include <variant>
#include <vector>

#include "providers/cann/device.h"
#include "sdk/call.h"

namespace spokert::cann {

constexpr size_t kMaxRank = 8;

// A float32 or float16 tensor in the NPU's memory.
struct Tensor {
  SpkDtype dtype;
  Shape shape;
  const void* data;
  Format format = Format::kNd;

  static Tensor input(const Call& call, size_t index);
  // Both have the type of the call's first input, unless one is given.
  static Tensor output(const Call& call, const Shape& shape);
  static Tensor scratch(const Call& call, const Shape& shape, SpkDtype dtype = SPK_ABSENT);

  int64_t count() const { return element_count(shape); }
  bool empty() const { return count() == 0; }
  // The same elements under another shape.
  Tensor as(Shape other, Format layout = Format::kNd) const {
    return {dtype, std::move(other), data, layout};
  }
  Tensor flat() const { return as({count()}); }
};

struct Attribute {
  const char* name;
  std::variant<bool, int64_t, float, std::string, Shape> value;
};

DataType acl_type(SpkDtype dtype);

// Queues the operator. ACL compiles it when it first meets these shapes and attributes. No tensor
// may be empty.
void launch(Device& device, const char* type, const std::vector<Tensor>& inputs,
            const Tensor& output, const std::vector<Attribute>& attributes = {});

void fill_with_zeros(Device& device, const Tensor& tensor);
void fill_with_nans(Device& device, const Tensor& tensor);

}  // namespace spokert::cann

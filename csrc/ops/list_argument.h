// A list of integers that is an attribute in an operator's early versions, and an input later.
#pragma once

#include <optional>

#include "sdk/call.h"
#include "sdk/node.h"

namespace spokert::ops {

class ListArgument {
 public:
  ListArgument(const Node& node, const char* name, size_t input)
      : name_(name), attribute_(node.integers(name)), input_(input) {}

  std::optional<Shape> if_given(const Call& call) const {
    return call.has_input(input_) ? call.integers(input_) : attribute_;
  }
  Shape required(const Call& call) const {
    std::optional<Shape> list = if_given(call);
    if (!list) refuse("'", name_, "' is missing");
    return std::move(*list);
  }

 private:
  const char* name_;
  std::optional<Shape> attribute_;
  size_t input_;
};

}  // namespace spokert::ops

// The operators that give their input a new shape, and those that only read its shape.
#pragma once

#include <functional>

#include "sdk/call.h"
#include "sdk/node.h"

namespace spokert::ops {

// It reads any input after the first in host memory, and throws if they do not fit the first.
using ShapeRule = std::function<Shape(const Call&)>;

// Each rule yields the shape under which the first input is the output.
ShapeRule identity(const Node& node);
ShapeRule reshape(const Node& node);
ShapeRule flatten(const Node& node);
ShapeRule squeeze(const Node& node);
ShapeRule unsqueeze(const Node& node);

// The rule of Shape yields the output's elements.
ShapeRule reported_extents(const Node& node);

}  // namespace spokert::ops

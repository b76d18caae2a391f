// The operators whose outputs are strided copies of their inputs.
#pragma once

#include <functional>
#include <vector>

#include "ops/strided.h"
#include "sdk/call.h"
#include "sdk/node.h"

namespace spokert::ops {

struct Move {
  size_t input;
  StridedCopy copy;
};

// One output. Its moves write each element once, and none of them is empty.
struct Assembly {
  Shape shape;
  std::vector<Move> moves;

  // Whether it is all of the only move's input, in the same order, and so needs no copy.
  bool is_whole_input(const Call& call) const;
};

// Yields each output. It reads the inputs that are not moved in host memory, and throws if the
// inputs do not fit together.
using Rearrangement = std::function<std::vector<Assembly>(const Call&)>;

Rearrangement transpose(const Node& node);
Rearrangement slice(const Node& node);
Rearrangement expand(const Node& node);
Rearrangement tile(const Node& node);
Rearrangement concat(const Node& node);
Rearrangement split(const Node& node);
Rearrangement depth_to_space(const Node& node);
Rearrangement space_to_depth(const Node& node);

}  // namespace spokert::ops

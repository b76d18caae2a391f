// A compiled node, and the row of a provider's list that compiles it.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "sdk/call.h"
#include "sdk/node.h"
#include "sdk/signature.h"

namespace spokert {

class Kernel {
 public:
  // Several threads may call `body` at once.
  template <typename Body, typename = std::invoke_result_t<const Body&, const Call&>>
  Kernel(Body body) : body_(std::move(body)) {}

  void operator()(const Call& call) const { body_(call); }

  // Says what the body needs of an input, where that is not its data in the provider's memory.
  Kernel using_input(size_t index, SpkInputUse use) && {
    if (uses_.size() <= index) uses_.resize(index + 1, SPK_USE_DATA);
    uses_[index] = use;
    return std::move(*this);
  }
  SpkInputUse use_of(size_t index) const {
    return index < uses_.size() ? uses_[index] : SPK_USE_DATA;
  }

 private:
  std::function<void(const Call&)> body_;
  std::vector<SpkInputUse> uses_;
};

template <typename Device>
struct Operator {
  Signature signature;
  Kernel (*compile)(Device& device, const Node& node);
  // For a kernel that lacks some values of an attribute. It sees no constant's data.
  bool (*accepts)(const Node& node) = nullptr;
};

}  // namespace spokert

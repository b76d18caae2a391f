#include "core/control_flow.h"

#include <algorithm>
#include <cstring>

#include "common/error.h"

namespace spokert {
namespace {

template <typename T>
T only_element(Value& value, const char* role, Pool& host) {
  if (value.size() != sizeof(T)) refuse(role, " must have one element, not shape ", value.shape());
  return *static_cast<const T*>(value.in(host, host).data);
}

bool is_true(Value& condition, Pool& host) {
  return only_element<uint8_t>(condition, "the condition", host) != 0;
}

// A scalar, unless the body declares a vector of one element, as some exporters do.
template <typename T>
void set_body_input(ValueId id, T number, Runner& runner) {
  static constexpr int64_t kOne = 1;
  const SpkTensor& declared = runner.plan().values[id].declared;
  const SpkTensor type{declared.dtype, declared.rank == 1 ? 1 : 0, &kOne, nullptr};
  *static_cast<T*>(runner[id].allocate(type, runner.host())) = number;
}

void set_outputs(const PlanNode& node, std::vector<Value>& values, Runner& runner) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] != kAbsent) runner[node.outputs[i]] = std::move(values[i]);
  }
}

// A scan output: the values of all iterations, stacked in host memory.
class Stack {
 public:
  // Where no iteration runs, the declared types of an item and of the stack give an item's shape,
  // as far as either knows it.
  Stack(const SpkTensor& item, const SpkTensor& stack) : dtype_(item.dtype) {
    const int32_t rank = item.rank == SPK_DYNAMIC ? stack.rank - 1 : item.rank;
    for (int32_t axis = 0; axis < rank; ++axis) {
      int64_t extent = item.rank == rank ? item.shape[axis] : SPK_DYNAMIC;
      if (extent == SPK_DYNAMIC && stack.rank == rank + 1) extent = stack.shape[axis + 1];
      item_shape_.push_back(std::max<int64_t>(extent, 0));
    }
  }

  void push(Value& item, Pool& host) {
    if (count_++ == 0) item_shape_ = item.shape();
    if (item.shape() != item_shape_) {
      refuse("a scan output changes its shape from ", item_shape_, " to ", item.shape());
    }
    if (item.size() == 0) return;
    if (capacity_ - size_ < item.size()) grow(size_ + std::max(size_, item.size()), host);
    std::memcpy(static_cast<char*>(buffer_.data()) + size_, item.in(host, host).data, item.size());
    size_ += item.size();
  }

  Value finish() && {
    item_shape_.insert(item_shape_.begin(), count_);
    Value stacked;
    stacked.adopt(view_of(dtype_, item_shape_, nullptr), std::move(buffer_));
    return stacked;
  }

 private:
  void grow(size_t capacity, Pool& host) {
    Buffer larger = host.acquire(capacity);
    if (size_ > 0) std::memcpy(larger.data(), buffer_.data(), size_);
    buffer_ = std::move(larger);
    capacity_ = capacity;
  }

  SpkDtype dtype_;
  Shape item_shape_;
  int64_t count_ = 0;
  Buffer buffer_;
  size_t size_ = 0, capacity_ = 0;
};

class Loop {
 public:
  Loop(const Step& step, Runner& runner) : body_(step.bodies[0]), runner_(runner) {
    const std::vector<ValueId>& inputs = step.node->inputs;
    for (size_t i = kFirstCarriedInput; i < inputs.size(); ++i) {
      carried_.push_back(runner[inputs[i]]);
    }
    const std::vector<SpkTensor>& outputs = step.node->output_types;
    for (size_t i = carried_.size(); i < outputs.size(); ++i) {
      const ValueId item = body_.graph->outputs[kFirstCarriedOutput + i];
      stacks_.emplace_back(runner.plan().values[item].declared, outputs[i]);
    }
  }

  // Returns the body's condition.
  bool iterate(int64_t iteration, bool condition) {
    const std::vector<ValueId>& inputs = body_.graph->inputs;
    set_body_input<int64_t>(inputs[0], iteration, runner_);
    set_body_input<uint8_t>(inputs[1], condition, runner_);
    for (size_t i = 0; i < carried_.size(); ++i) {
      runner_[inputs[kFirstCarriedInput + i]] = std::move(carried_[i]);
    }
    outputs_.clear();
    runner_.run_body(body_, outputs_);
    auto output = outputs_.begin() + kFirstCarriedOutput;
    for (Value& value : carried_) value = std::move(*output++);
    for (Stack& stack : stacks_) stack.push(*output++, runner_.host());
    return is_true(outputs_[0], runner_.host());
  }

  std::vector<Value> finish() && {
    for (Stack& stack : stacks_) carried_.push_back(std::move(stack).finish());
    return std::move(carried_);
  }

 private:
  const Scope& body_;
  Runner& runner_;
  std::vector<Value> carried_, outputs_;
  std::vector<Stack> stacks_;
};

}  // namespace

void run_if(const Step& step, Runner& runner) {
  const bool condition = is_true(runner[step.node->inputs[0]], runner.host());
  std::vector<Value> outputs;
  runner.run_body(step.bodies[condition ? 0 : 1], outputs);
  set_outputs(*step.node, outputs, runner);
}

void run_loop(const Step& step, Runner& runner) {
  const ValueId count_id = step.node->inputs[0], condition_id = step.node->inputs[1];
  const int64_t count =
      count_id == kAbsent
          ? INT64_MAX
          : only_element<int64_t>(runner[count_id], "the trip count", runner.host());
  bool condition = condition_id == kAbsent || is_true(runner[condition_id], runner.host());
  // As in onnxruntime, the body's condition counts even where the node has none of its own.
  Loop loop(step, runner);
  for (int64_t iteration = 0; iteration < count && condition; ++iteration) {
    condition = loop.iterate(iteration, condition);
  }
  std::vector<Value> outputs = std::move(loop).finish();
  set_outputs(*step.node, outputs, runner);
}

}  // namespace spokert

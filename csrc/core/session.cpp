#include "core/session.h"

#include <algorithm>

#include "common/error.h"
#include "common/text.h"

namespace spokert {
namespace {

void check_input(const PlanValue& value, const SpkTensor& given) {
  const auto refuse = [&](const std::string& problem) {
    throw Error(SPK_INVALID_ARGUMENT, "input " + quote(value.name) + " " + problem);
  };
  const SpkTensor& declared = value.declared;
  if (given.dtype != declared.dtype) {
    refuse("has type " + dtype_name(given.dtype) + ", but the model expects " +
           dtype_name(declared.dtype));
  }
  if (given.rank < 0 || (given.rank > 0 && !given.shape)) refuse("has no shape");
  const Shape shape = shape_of(given);
  const auto fits = [](int64_t extent, int64_t wanted) {
    return wanted == SPK_DYNAMIC || extent == wanted;
  };
  if (declared.rank != SPK_DYNAMIC && !std::equal(shape.begin(), shape.end(), declared.shape,
                                                  declared.shape + declared.rank, fits)) {
    refuse("has shape " + describe(shape) + ", but the model expects " +
           describe(shape_of(declared)));
  }
  if (element_count(shape) > 0 && !given.data) refuse("has no data");
}

// What SpkCall::executor points to.
struct OutputSink {
  const PlanNode& node;
  const Device& device;
  Frame& frame;
  std::vector<Value> scratch;
};

SpkStatus allocate_output(const SpkCall* call, size_t index, const int64_t* shape, int32_t rank,
                          void** data, SpkError* error) {
  return guarded(error, [&] {
    const auto& [node, device, frame, scratch] = *static_cast<OutputSink*>(call->executor);
    const ValueId id = index < node.outputs.size() ? node.outputs[index] : kAbsent;
    if (id == kAbsent || frame[id] || rank < 0) {
      throw Error(SPK_EXECUTION_FAILED, "a bad request for output " + std::to_string(index));
    }
    frame[id] =
        std::make_shared<Value>(node.output_types[index].dtype, Shape(shape, shape + rank), device);
    *data = const_cast<void*>(frame[id]->on(device).data);
  });
}

SpkStatus share_output(const SpkCall* call, size_t index, size_t input, const int64_t* shape,
                       int32_t rank, SpkError* error) {
  return guarded(error, [&] {
    const auto& [node, device, frame, scratch] = *static_cast<OutputSink*>(call->executor);
    frame[node.outputs.at(index)] =
        frame[node.inputs.at(input)]->reshaped(Shape(shape, shape + rank));
  });
}

SpkStatus allocate_scratch(const SpkCall* call, size_t size, void** data, SpkError* error) {
  return guarded(error, [&] {
    auto& sink = *static_cast<OutputSink*>(call->executor);
    Value& block =
        sink.scratch.emplace_back(SPK_UINT8, Shape{static_cast<int64_t>(size)}, sink.device);
    *data = const_cast<void*>(block.on(sink.device).data);
  });
}

}  // namespace

Session::Session(Plan plan, const std::vector<SpkProviderConfig>& providers)
    : plan_(std::move(plan)) {
  for (const SpkProviderConfig& config : providers) {
    devices_.push_back(std::make_unique<Device>(config));
  }
  for (const PlanValue& value : plan_.values) {
    initializers_.push_back(value.initializer ? std::make_shared<Value>(*value.initializer)
                                              : nullptr);
  }
  steps_.reserve(plan_.nodes.size());  // A kernel may point into its step, so steps must not move.
  for (const PlanNode& node : plan_.nodes) {
    try {
      add_step(node);
    } catch (const Error& failure) {
      throw failure.within(node.label);
    }
  }
  mark_last_uses();
}

const Device& Session::device_named(const std::string& name) const {
  for (const auto& device : devices_) {
    if (name == device->name()) return *device;
  }
  throw Error(SPK_PROVIDER_UNAVAILABLE, "it was compiled for " + name + ", which is not listed");
}

void Session::add_step(const PlanNode& node) {
  const Device& device = device_named(node.provider);
  Step& step = steps_.emplace_back(Step{&node, node.view(), &device, nullptr, {}});
  step.kernel = device.compile(step.view);
  // Weights move to the device now, so that runs share them and never change them.
  for (const ValueId id : node.inputs) {
    if (id != kAbsent && initializers_[id]) initializers_[id]->on(device);
  }
}

void Session::mark_last_uses() {
  std::vector<bool> needed_later(plan_.values.size());
  for (const ValueId id : plan_.outputs) needed_later[id] = true;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const auto* ids : {&step->node->inputs, &step->node->outputs}) {
      for (const ValueId id : *ids) {
        if (id == kAbsent || needed_later[id]) continue;
        needed_later[id] = true;
        step->last_uses.push_back(id);
      }
    }
  }
}

ValueId Session::find(const std::vector<ValueId>& among, const char* name, const char* role) const {
  for (const ValueId id : among) {
    if (plan_.values[id].name == name) return id;
  }
  const auto name_of = [this](ValueId id) { return quote(plan_.values[id].name); };
  throw Error(SPK_INVALID_ARGUMENT, std::string("the model has no ") + role + " " + quote(name) +
                                        "; it has [" + join(among, name_of) + "]");
}

Frame Session::bind(const std::vector<SpkNamedTensor>& inputs) const {
  Frame frame = initializers_;
  for (const auto& [name, tensor] : inputs) {
    const ValueId id = find(plan_.inputs, name, "input");
    check_input(plan_.values[id], tensor);
    frame[id] = std::make_shared<Value>(tensor);
  }
  for (const ValueId id : plan_.inputs) {
    if (!frame[id]) {
      throw Error(SPK_INVALID_ARGUMENT, "input " + quote(plan_.values[id].name) + " is missing");
    }
  }
  return frame;
}

void Session::execute(const Step& step, Frame& frame) {
  const PlanNode& node = *step.node;
  std::vector<SpkTensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) {
    inputs.push_back(id == kAbsent ? SpkTensor{} : frame[id]->on(*step.device));
  }
  OutputSink sink{node, *step.device, frame, {}};
  step.device->run(step.kernel, {inputs.data(), inputs.size(), allocate_output, &sink, share_output,
                                 allocate_scratch});
  for (const ValueId id : node.outputs) {
    if (id != kAbsent && !frame[id]) {
      throw Error(SPK_EXECUTION_FAILED, node.provider + " left an output unset");
    }
  }
  for (const ValueId id : step.last_uses) frame[id].reset();
}

std::vector<SpkResult> Session::run(const std::vector<SpkNamedTensor>& inputs,
                                    const std::vector<const char*>& output_names) const {
  std::vector<ValueId> wanted;
  for (const char* name : output_names) wanted.push_back(find(plan_.outputs, name, "output"));
  Frame frame = bind(inputs);
  for (const Step& step : steps_) {
    try {
      execute(step, frame);
    } catch (const Error& failure) {
      throw failure.within(step.node->label);
    }
  }
  std::vector<SpkResult> results;
  for (const ValueId id : wanted) results.push_back(frame[id]->to_result());
  return results;
}

}  // namespace spokert

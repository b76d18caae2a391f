#include "core/constants.h"

#include "core/pages.h"

namespace spokert {

constexpr size_t kMostBytesInBothMemories = 64 * 1024;

Constants::Constants(const Plan& plan, bool consumable)
    : plan_(plan),
      consumable_(consumable),
      readers_(plan.values.size()),
      frame_(plan.values.size()) {
  for (size_t id = 0; id < frame_.size(); ++id) {
    if (const auto& initializer = plan.values[id].initializer) frame_[id].borrow(*initializer);
  }
  count_readers(plan.graph);
}

void Constants::count_readers(const PlanGraph& graph) {
  for (const ValueId id : graph.inputs) readers_[id].need_host_data = true;
  for (const ValueId id : graph.outputs) readers_[id].need_host_data = true;
  for (const PlanNode& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id == kAbsent) continue;
      if (node.kind == NodeKind::kKernel) {
        ++readers_[id].to_come;
      } else {
        readers_[id].need_host_data = true;
      }
    }
    for (const PlanGraph& body : node.bodies) count_readers(body);
  }
}

void Constants::add_reader(ValueId id, SpkInputUse use, const Device* device) {
  const auto& initializer = plan_.values[id].initializer;
  if (!initializer) return;
  Readers& readers = readers_[id];
  const bool on_demand = use == SPK_USE_ON_DEMAND;
  if (device && (use == SPK_USE_DATA || on_demand)) {
    upload(id, *device);
    if (on_demand && frame_[id].size() <= kMostBytesInBothMemories) readers.need_host_data = true;
  } else if (use != SPK_USE_SHAPE) {
    readers.need_host_data = true;
  }
  if (--readers.to_come > 0 || readers.need_host_data || !consumable_) return;
  frame_[id].forget_host_data();
  free_pages(initializer->data, frame_[id].size());
}

void Constants::upload(ValueId id, const Device& device) {
  Value& value = frame_[id];
  if (value.size() == 0 || value.on_device(device)) return;
  void* data = uploaded_.emplace_back(device.allocate(value.size())).get();
  device.upload(data, plan_.values[id].initializer->data, value.size());
  value.borrow_on_device(device, data);
}

}  // namespace spokert

// Puts each weight where its readers want it, and frees the plan's copy once none needs that.
#pragma once

#include <vector>

#include "core/plan.h"
#include "core/value.h"

namespace spokert {

class Constants {
 public:
  // `consumable` says whether the plan's pages may be freed.
  Constants(const Plan& plan, bool consumable);

  // Records that one input of a compiled kernel reads the value, which need not be a constant.
  // `device` is the one in whose memory it wants the data, or null for the host.
  void add_reader(ValueId id, SpkInputUse use, const Device* device);

  // A frame with the constants and the inputs' defaults. It borrows all of their data.
  const Frame& frame() const { return frame_; }

 private:
  struct Readers {
    size_t to_come = 0;
    bool need_host_data = false;
  };

  void count_readers(const PlanGraph& graph);
  void upload(ValueId id, const Device& device);

  const Plan& plan_;
  bool consumable_;
  std::vector<Readers> readers_;
  std::vector<Handle> uploaded_;
  Frame frame_;
};

}  // namespace spokert

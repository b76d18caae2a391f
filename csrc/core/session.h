// A plan, opened: checks each run's arguments, and lends it a runner.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/pages.h"
#include "core/runner.h"

struct SpkResult {
  std::shared_ptr<spokert::Pool> pool;  // takes the value's block back
  spokert::Value value;
  SpkTensor tensor;
};

namespace spokert {

class Session {
 public:
  Session(PlanBytes bytes, const std::vector<SpkProviderConfig>& providers);

  const SpkPlanInfo& info() const { return info_; }
  Profile& profile() { return profile_; }

  std::vector<std::unique_ptr<SpkResult>> run(const std::vector<SpkNamedTensor>& inputs,
                                              const std::vector<const char*>& output_names) const;

 private:
  std::vector<SpkValueInfo> describe_values(const std::vector<ValueId>& ids) const;
  ValueId find(const std::vector<ValueId>& among, const char* name, const char* role) const;
  void bind(const std::vector<SpkNamedTensor>& inputs, Runner& runner) const;
  std::unique_ptr<Runner> take_runner() const;
  std::vector<Value> compute(std::unique_ptr<Runner> runner,
                             const std::vector<ValueId>& wanted) const;

  PlanBytes bytes_;
  Plan plan_;
  Program program_;
  std::vector<SpkValueInfo> inputs_, outputs_;
  SpkPlanInfo info_;
  mutable Profile profile_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Runner>> idle_runners_;
};

}  // namespace spokert

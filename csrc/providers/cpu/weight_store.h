// Memory for packed weights, which lasts as long as the session.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace spokert::cpu {

// Weights lie end to end in huge pages, which are quicker both to fill and to stream through.
class WeightStore {
 public:
  // Uninitialised, and aligned to a cache line.
  float* allocate(int64_t count);

 private:
  std::vector<std::shared_ptr<void>> mappings_;
  char *next_ = nullptr, *end_ = nullptr;
  size_t total_ = 0;
};

}  // namespace spokert::cpu

// Rounded division, of a number that is not negative by one that is positive.
#pragma once

#include <cstdint>

namespace spokert {

constexpr int64_t divide_up(int64_t n, int64_t by) { return (n + by - 1) / by; }
constexpr int64_t round_up(int64_t n, int64_t multiple) {
  return divide_up(n, multiple) * multiple;
}

}  // namespace spokert

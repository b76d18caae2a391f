// AppendToCache: writes new keys or values into a copy of a cache, each row at its own position.
//
// The inputs are the cache, which may be left out, and the new entries, both as [batch, head,
// position, feature]; where each row's new entries start; and the least length of the result.
// Zeros follow the new entries.
#include <algorithm>

#include "providers/cpu/device.h"

namespace spokert::cpu {
namespace {

enum Input { kPast, kNew, kStarts, kLength };

Kernel append_to_cache(Device& device, const Node&) {
  return [&device](const Call& call) {
    const Shape added = call.shape(kNew), starts = call.integers(kStarts);
    if (added.size() != 4) refuse("the new entries have shape ", added, ", but need rank 4");
    const Shape past =
        call.has_input(kPast) ? call.shape(kPast) : Shape{added[0], added[1], 0, added[3]};
    if (past.size() != 4 || past != Shape{added[0], added[1], past[2], added[3]} ||
        int64_t(starts.size()) != added[0]) {
      refuse("a cache of shape ", past, " and ", starts.size(), " lengths do not suit ", added);
    }
    for (const int64_t start : starts) {
      if (start < 0 || start > past[2]) {
        refuse("a row cannot have ", start, " past positions in a cache of ", past[2]);
      }
    }
    const int64_t heads = added[1], width = added[3];
    const int64_t length = std::max(past[2], call.integer(kLength));
    float* y = call.output<float>(0, {added[0], heads, length, width});
    if (!y) return;
    device.pool.for_ranges(added[0] * heads, length * width, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t start = starts[i / heads], count = std::min(added[2], length - start);
        float* to = y + i * length * width;
        to = std::copy_n(call.input<float>(kPast) + i * past[2] * width, start * width, to);
        to = std::copy_n(call.input<float>(kNew) + i * added[2] * width, count * width, to);
        std::fill_n(to, (length - start - count) * width, 0.0f);
      }
    });
  };
}

}  // namespace

Operators cache_operators() {
  return {{{"spokert.AppendToCache", 1, 1, "T? T i i -> T", kFloat32}, append_to_cache}};
}

}  // namespace spokert::cpu

#include "providers/cpu/runs.h"

#include <algorithm>

namespace spokert::cpu {
namespace {

// How many windows along the axis, from this one on, have its taps: all that are whole, or it
// alone.
int64_t run_length(const ops::WindowAxis& axis, int64_t position) {
  const auto [first, last] = axis.taps_inside(position);
  if (last - first < axis.kernel) return 1;
  const int64_t room = axis.input - 1 - axis.start(position) - (axis.kernel - 1) * axis.dilation;
  return std::min(room / axis.stride + 1, axis.output - position);
}

}  // namespace

void for_each_run(Device& device, const ops::Window& window, int64_t batch, int64_t channels,
                  const float* x, float* y,
                  const std::function<void(const simd::Run&, int64_t)>& visit) {
  constexpr int64_t kTypicalTaps = 4;
  const ops::WindowAxis& across = window.axes.back();
  const int64_t outputs = window.size(&ops::WindowAxis::output);
  const int64_t image = window.size(&ops::WindowAxis::input) * channels;
  device.pool.for_ranges(batch * outputs, channels * kTypicalTaps, [&](int64_t begin, int64_t end) {
    std::vector<ops::Window::Tap> found;
    std::vector<simd::Run::Tap> taps;
    while (begin < end) {
      const int64_t position = begin % outputs;
      const int64_t pixels = std::min(run_length(across, position % across.output), end - begin);
      window.find_taps(position, found);
      taps.resize(found.size());
      for (size_t i = 0; i < found.size(); ++i) {
        taps[i] = {found[i].tap * channels, found[i].input * channels};
      }
      visit({x + begin / outputs * image, taps.data(), static_cast<int64_t>(taps.size()), pixels,
             across.stride * channels, channels, y + begin * channels},
            position);
      begin += pixels;
    }
  });
}

}  // namespace spokert::cpu

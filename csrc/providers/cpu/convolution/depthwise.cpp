#include <algorithm>

#include "providers/cpu/convolution/layer.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/runs.h"

namespace spokert::cpu {
namespace {

using ops::WindowAxis;

// As [tap, output].
const float* pack_by_tap(const Filter& filter, const Allocate& allocate) {
  float* weights = allocate({filter.taps, filter.outputs});
  pack_panel({filter.data, 1, filter.taps, filter.outputs, true}, 0, filter.outputs, weights);
  return weights;
}

// The input with a channel for each output.
const float* repeat_channels(Device& device, const Filter& filter, const Images& images) {
  const int64_t times = filter.group_outputs();
  if (times == 1) return images.x;
  const int64_t count = element_count(images.call.shape(0));
  float* repeated = images.call.scratch<float>({count, times});
  device.pool.for_ranges(count, times, [&](int64_t begin, int64_t end) {
    for (int64_t copy = 0; copy < times; ++copy) {
      for (int64_t i = begin; i < end; ++i) repeated[i * times + copy] = images.x[i];
    }
  });
  return repeated;
}

}  // namespace

Layer depthwise_layer(Device& device, const Filter& filter, const Allocate& allocate) {
  return [&device, filter, weights = pack_by_tap(filter, allocate)](const Images& images) {
    const float* x = repeat_channels(device, filter, images);
    for_each_run(device, images.window, images.batch, filter.outputs, x, images.y,
                 [&](const simd::Run& run, int64_t) {
                   device.simd.depthwise(run, weights,
                                         advanced(images.epilogue, 0, run.y - images.y));
                 });
  };
}

Layer transposed_depthwise_layer(Device& device, const Filter& filter, const Allocate& allocate) {
  return [&device, channels = filter.outputs,
          weights = pack_by_tap(filter, allocate)](const Images& images) {
    const int64_t from = images.window.size(&WindowAxis::output);
    const int64_t to = images.window.size(&WindowAxis::input);
    std::fill_n(images.y, images.batch * to * channels, 0.0f);
    std::vector<ops::Window::Tap> taps;
    for (int64_t i = 0; i < images.batch * from; ++i) {
      images.window.find_taps(i % from, taps);
      const float* x = images.x + i * channels;
      for (const auto& [tap, pixel] : taps) {
        float* __restrict sum = images.y + (i / from * to + pixel) * channels;
        for (int64_t c = 0; c < channels; ++c) sum[c] += x[c] * weights[tap * channels + c];
      }
    }
    finish_rows(device, images.epilogue, images.batch * to, channels, images.y);
  };
}

}  // namespace spokert::cpu

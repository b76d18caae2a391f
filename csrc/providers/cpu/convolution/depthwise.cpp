#include "providers/cpu/convolution/layer.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/runs.h"

namespace spokert::cpu {

Layer depthwise_layer(Device& device, const Filter& filter, const Allocate& allocate) {
  const int64_t channels = filter.outputs;
  float* weights = allocate({filter.taps, channels});
  pack_panel({filter.data, 1, filter.taps, channels, true}, 0, channels, weights);
  return [&device, channels, weights](const Images& images) {
    for_each_run(device, images.window, images.batch, channels, images.x, images.y,
                 [&](const simd::Run& run, int64_t) {
                   device.simd.depthwise(run, weights,
                                         advanced(images.epilogue, 0, run.y - images.y));
                 });
  };
}

}  // namespace spokert::cpu

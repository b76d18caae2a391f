#include "providers/cpu/convolution/layer.h"
#include "providers/cpu/convolution/patches.h"
#include "providers/cpu/gemm.h"

namespace spokert::cpu {

Layer direct_layer(Device& device, const Filter& filter, const Allocate& allocate) {
  const Panels panels = pack(device,
                             {filter.data, filter.groups, filter.group_inputs * filter.taps,
                              filter.group_outputs(), true, filter.taps},
                             allocate);
  return [&device, filter, panels](const Images& images) {
    const Patches<float> patches(device, images.call, images.window, images.batch, filter.inputs(),
                                 images.x, 0);
    const auto find_rows = [&](int64_t group, int64_t first, int64_t count, const float** starts) {
      patches.find(group * filter.group_inputs, first, count, starts);
    };
    multiply(device, {filter.groups, images.batch * images.window.size(&ops::WindowAxis::output),
                      find_rows, patches.spans(filter), panels, images.y, filter.outputs,
                      filter.group_outputs(), images.epilogue});
  };
}

}  // namespace spokert::cpu

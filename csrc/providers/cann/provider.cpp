// The CANN provider's table.
#include "ops/reshape.h"
#include "providers/cann/operators.h"
#include "sdk/provider_table.h"

namespace spokert::cann {
namespace {

template <ops::ShapeRule (*kRule)(const Node&)>
Kernel view(Device&, const Node& node) {
  const auto body = [rule = kRule(node)](const Call& call) { call.share(0, 0, rule(call)); };
  return Kernel(body).using_input(1, SPK_USE_HOST_DATA);
}

Operators all_operators() {
  // Only floats, so that arithmetic on shapes stays on the host.
  Operators all{
      {{"Flatten", 1, 25, "T -> T", kNpuFloats}, view<ops::flatten>},
      {{"Identity", 1, 25, "T -> T", kNpuFloats}, view<ops::identity>},
      {{"Reshape", 5, 25, "T l -> T", kNpuFloats}, view<ops::reshape>},
      {{"Squeeze", 1, 25, "T l? -> T", kNpuFloats}, view<ops::squeeze>},
      {{"Unsqueeze", 1, 25, "T l? -> T", kNpuFloats}, view<ops::unsqueeze>},
  };
  for (const Operators& family : {elementwise_operators(), normalization_operators(),
                                  product_operators(), window_operators()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

}  // namespace
}  // namespace spokert::cann

const SpkProvider* spk_provider_table() {
  using namespace spokert;
  using cann::Device;
  static const ProviderTable<Device> table("CANNExecutionProvider",
                                           {Device::kDeviceOption, Device::kLimitOption},
                                           cann::all_operators());
  return table.get();
}

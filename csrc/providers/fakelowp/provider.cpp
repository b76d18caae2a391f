// The FakeLowP provider's table.
#include "providers/fakelowp/operators.h"
#include "sdk/provider_table.h"

const SpkProvider* spk_provider_table() {
  using namespace spokert::fakelowp;
  static const spokert::ProviderTable<Device> table("FakeLowPExecutionProvider", {}, [] {
    Operators all;
    for (const auto family : {elementwise_operators, movement_operators, normalization_operators,
                              product_operators, quantized_operators}) {
      for (const auto& row : family()) all.push_back(row);
    }
    return all;
  }());
  return table.get();
}

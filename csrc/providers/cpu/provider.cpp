// The CPU provider's table.
#include "providers/cpu/device.h"
#include "providers/cpu/instruction_set.h"
#include "sdk/provider_table.h"
#include "spokert/spokert.h"

// CMake writes this from the names of the files in operators/.
#include "cpu_operators.h"

namespace spokert::cpu {

constexpr const char* kThreadsOption = "intra_op_num_threads";
constexpr const char* kInstructionsOption = "instruction_set";
constexpr const char* kWinogradOption = "winograd";

Device::Device(const Options& options)
    : pool(options.non_negative_int(kThreadsOption, 0)),
      simd(instruction_set(options.text(kInstructionsOption, "auto")).floats),
      integers(instruction_set(options.text(kInstructionsOption, "auto")).integers),
      allows_winograd(options.flag(kWinogradOption, false)) {}

}  // namespace spokert::cpu

const SpkProvider* spk_cpu_provider() {
  using namespace spokert::cpu;
  static const spokert::ProviderTable<Device> table(
      "CPUExecutionProvider", {kThreadsOption, kInstructionsOption, kWinogradOption},
      all_operators());
  return table.get();
}

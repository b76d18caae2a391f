#include "providers/cpu/instruction_set.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

#include <vector>

#include "common/error.h"
#include "common/text.h"

namespace spokert::cpu {
namespace {

// The best comes last. The compiler's test includes whether the system saves the registers.
std::vector<InstructionSet> usable_sets() {
  std::vector<InstructionSet> sets{{"baseline", simd::kBaseline, simd::kBaselineIntegers}};
#if defined(__x86_64__)
#ifdef SPOKERT_EMULATE_AVX512
  constexpr bool kEmulates = true;
#else
  constexpr bool kEmulates = false;
#endif
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back({"avx2", simd::kAvx2, simd::kAvx2Integers});
  if (!kEmulates && !__builtin_cpu_supports("avx512f")) return sets;
  sets.push_back({"avx512", simd::kAvx512, simd::kAvx2Integers});
  if (!kEmulates && !__builtin_cpu_supports("avx512vnni")) return sets;
  sets.push_back({"avx512vnni", simd::kAvx512, simd::kAvx512VnniIntegers});
#elif defined(__aarch64__)
  constexpr unsigned long kHasDotProduct = 1 << 20;  // HWCAP_ASIMDDP, which glibc 2.17 lacks
  if (getauxval(AT_HWCAP) & kHasDotProduct) {
    sets.push_back({"dotprod", simd::kBaseline, simd::kDotProductIntegers});
  }
#endif
  return sets;
}

}  // namespace

InstructionSet instruction_set(const std::string& name) {
  const std::vector<InstructionSet> sets = usable_sets();
  if (name == "auto") return sets.back();
  for (const InstructionSet& set : sets) {
    if (name == set.name) return set;
  }
  refuse("this CPU has no instruction set ", quote(name), "; it has ",
         join(sets, [](const InstructionSet& set) { return quote(set.name); }));
}

}  // namespace spokert::cpu

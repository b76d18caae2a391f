#include "providers/cpu/instruction_set.h"

#include <vector>

#include "common/error.h"
#include "common/text.h"

namespace spokert::cpu {
namespace {

struct Level {
  const char* name;
  const simd::Kernels* kernels;
};

// The best comes last. The compiler's test includes whether the system saves the registers.
std::vector<Level> usable_levels() {
  std::vector<Level> levels{{"baseline", &simd::kBaseline}};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return levels;
  levels.push_back({"avx2", &simd::kAvx2});
#ifndef SPOKERT_EMULATE_AVX512
  if (!__builtin_cpu_supports("avx512f")) return levels;
#endif
  levels.push_back({"avx512", &simd::kAvx512});
#endif
  return levels;
}

}  // namespace

const simd::Kernels& kernels_for(const std::string& name) {
  const std::vector<Level> levels = usable_levels();
  if (name == "auto") return *levels.back().kernels;
  for (const Level& level : levels) {
    if (name == level.name) return *level.kernels;
  }
  refuse("this CPU has no instruction set ", quote(name), "; it has ",
         join(levels, [](const Level& level) { return quote(level.name); }));
}

}  // namespace spokert::cpu

// Chooses the kernels that this CPU can run.
#pragma once

#include <string>

#include "providers/cpu/simd/integer_kernels.h"
#include "providers/cpu/simd/kernels.h"

namespace spokert::cpu {

struct InstructionSet {
  const char* name;
  const simd::Kernels& floats;
  const simd::IntegerKernels& integers;
};

// "auto" stands for the best. Throws if the CPU lacks the one that is named.
InstructionSet instruction_set(const std::string& name);

}  // namespace spokert::cpu

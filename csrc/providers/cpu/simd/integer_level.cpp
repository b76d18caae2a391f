// The integer kernels of one instruction set. CMake gives its name, its lanes and its flags.
#include "providers/cpu/simd/bytes.h"
#include "providers/cpu/simd/integer_products.h"

namespace spokert::cpu::simd {

constexpr IntegerKernels SPOKERT_LEVEL{kIntegerPanelWidth, kTakesSigned, kPreventOverflow,
                                       multiply,           dequantize,   add};

}  // namespace spokert::cpu::simd

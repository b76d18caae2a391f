// The kernels of one instruction set. CMake gives its name, its lanes and its flags.
#include "providers/cpu/simd/attention.h"
#include "providers/cpu/simd/block_weights.h"
#include "providers/cpu/simd/products.h"
#include "providers/cpu/simd/quantization.h"
#include "providers/cpu/simd/rows.h"
#include "providers/cpu/simd/waves.h"
#include "providers/cpu/simd/windows.h"
#include "providers/cpu/simd/winograd.h"
#if defined(__AVX2__) && SPOKERT_LANES == 8
#include "providers/cpu/simd/block_weights_avx2.h"
#endif

namespace spokert::cpu::simd {

constexpr Kernels SPOKERT_LEVEL{kLanes,
                                kPanelWidth,
                                multiply,
                                dot,
                                kWinograd<Two>,
                                kWinograd<Four>,
                                depthwise,
                                window_max,
                                window_sum,
                                activate,
                                selu,
                                celu,
                                softplus,
                                mish,
                                wave<0>,
                                wave<1>,
                                softmax,
                                log_softmax,
                                sum_in_double,
                                maximum,
                                normalize,
                                normalize_rms,
                                bounds_with_zero,
                                quantize,
                                dequantize_codes,
                                prepare_for_codes,
                                multiply_codes,
#if defined(__AVX2__) && SPOKERT_LANES == 8
                                round_for_codes,
                                multiply_rounded,
#else
                                nullptr,
                                nullptr,
#endif

                                weigh_scores,
                                mix_rows};

}  // namespace spokert::cpu::simd

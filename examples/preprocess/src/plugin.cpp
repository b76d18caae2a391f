// The operators' schemas, and the table that spokert loads.
#include <iterator>

#include "elements.h"

namespace preprocess {
namespace {

using spk::with_default;

constexpr int64_t kZero = 0, kOne = 1, kLastAxis = -1;
constexpr float kRealZero = 0, kRealOne = 1;

// No kernel takes float16, so the compiler runs such a node in float32, between casts.
constexpr SpkDtypeSet kHalf = SPK_DTYPE_BIT(SPK_FLOAT16);
int is_not_half(const SpkNode* node) { return node->inputs[0].dtype != SPK_FLOAT16; }

constexpr SpkParameter kSamples{"input", Samples::kSet | kHalf, nullptr, SPK_REQUIRED};
constexpr SpkParameter kFloats{"output", SPK_DTYPE_BIT(SPK_FLOAT32), nullptr, SPK_REQUIRED};
constexpr SpkParameter kInput{"input", Numbers::kSet | kHalf, "T", SPK_REQUIRED};
constexpr SpkParameter kOutput{"output", Numbers::kSet | kHalf, "T", SPK_REQUIRED};

constexpr SpkAttribute kNormalize[] = {
    {"axes", SPK_ATTRIBUTE_INTS, SPK_OPTIONAL, {}},
    with_default("epsilon", &kRealZero),
    with_default("ddof", &kZero),
    with_default("scale", &kRealOne),
    with_default("shift", &kRealZero),
};

constexpr SpkAttribute kErase[] = {
    {"anchor", SPK_ATTRIBUTE_FLOATS, SPK_OPTIONAL, {}},
    {"shape", SPK_ATTRIBUTE_FLOATS, SPK_OPTIONAL, {}},
    {"axes", SPK_ATTRIBUTE_INTS, SPK_OPTIONAL, {}},
    {"fill_value", SPK_ATTRIBUTE_FLOATS, SPK_OPTIONAL, {SPK_FLOAT32, 1, &kOne, &kRealZero}},
    with_default("channel_axis", &kLastAxis),
    with_default("normalized", &kZero),
    with_default("normalized_anchor", &kZero),
    with_default("normalized_shape", &kZero),
    with_default("centered_anchor", &kZero),
};

constexpr SpkAttribute kSequenceRearrange[] = {
    {"new_order", SPK_ATTRIBUTE_INTS, SPK_REQUIRED, {}},
    with_default("axis", &kZero),
};

template <typename Op, size_t kCount>
SpkOperator define(const char* name, const SpkParameter& input, const SpkParameter& output,
                   const SpkAttribute (&attributes)[kCount]) {
  static const SpkKernel kernels[] = {
      spk::kernel<Op, cpu::run>("CPUExecutionProvider", is_not_half),
#ifdef PREPROCESS_CUDA
      spk::kernel<Op, cuda::run>("CUDAExecutionProvider", is_not_half),
#endif
  };
  SpkOperator op{};
  op.domain = "preprocess";
  op.name = name;
  op.version = 1;
  op.inputs = &input;
  op.outputs = &output;
  op.input_count = op.output_count = 1;
  op.attributes = attributes;
  op.attribute_count = kCount;
  op.infer = spk::infer_shape<Op>;
  op.kernels = kernels;
  op.kernel_count = std::size(kernels);
  return op;
}

}  // namespace
}  // namespace preprocess

const SpkPlugin* spk_plugin_table() {
  using namespace preprocess;
  static const SpkOperator operators[] = {
      define<Normalize>("Normalize", kSamples, kFloats, kNormalize),
      define<Erase>("Erase", kInput, kOutput, kErase),
      define<SequenceRearrange>("SequenceRearrange", kInput, kOutput, kSequenceRearrange),
  };
  static const SpkPlugin plugin{SPK_PLUGIN_ABI_VERSION, operators, std::size(operators), nullptr};
  return &plugin;
}

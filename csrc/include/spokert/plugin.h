/* The table by which a library adds operators, or a provider. No exception may cross it. A plugin
 * needs only the headers, and links nothing of spokert's. */
#ifndef SPOKERT_PLUGIN_H_
#define SPOKERT_PLUGIN_H_

#include "spokert/provider.h"
#include "spokert/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A plugin that was built for any other version is refused. */
#define SPK_PLUGIN_ABI_VERSION 1

/* A set of dtypes, as in SPK_DTYPE_BIT(SPK_FLOAT32) | SPK_DTYPE_BIT(SPK_UINT8). */
typedef uint32_t SpkDtypeSet;
#define SPK_DTYPE_BIT(dtype) (1u << (dtype))

typedef int32_t SpkPresence;
enum {
  SPK_REQUIRED = 0,
  SPK_OPTIONAL = 1,
  SPK_VARIADIC = 2 /* one or more; only for the last input or output */
};

/* An input or an output of an operator. */
typedef struct SpkParameter {
  const char* name;
  SpkDtypeSet dtypes;
  const char* type_variable; /* NULL, or a name such as "T": all that share it have one dtype */
  SpkPresence presence;
} SpkParameter;

/* The values are those of ONNX's AttributeProto.AttributeType. SpkNode gives each one's form. */
typedef int32_t SpkAttributeType;
enum {
  SPK_ATTRIBUTE_FLOAT = 1,
  SPK_ATTRIBUTE_INT = 2,
  SPK_ATTRIBUTE_STRING = 3,
  SPK_ATTRIBUTE_TENSOR = 4,
  SPK_ATTRIBUTE_FLOATS = 6,
  SPK_ATTRIBUTE_INTS = 7,
  SPK_ATTRIBUTE_STRINGS = 8
};

typedef struct SpkAttribute {
  const char* name;
  SpkAttributeType type;
  SpkPresence presence;
  SpkTensor default_value; /* of an optional one; its dtype is SPK_ABSENT if there is none */
} SpkAttribute;

/* Takes the results of an operator's `infer`. The compiler owns it, until `infer` returns. */
typedef struct SpkInference {
  /* Copies the type. Its rank and dimensions may be SPK_DYNAMIC, and the rest must be true of every
   * run: the compiler relies on it. */
  SpkStatus (*set_output)(const struct SpkInference* inference, size_t index, const SpkTensor* type,
                          SpkError* error);
  void* compiler;
} SpkInference;

/* What a provider lends to a plugin's kernel. It outlives the kernel. */
typedef struct SpkKernelContext {
  /* Its type is 0 on the CPU. On a GPU, queue all work on its stream, and do not wait for it. */
  SpkDevice device;
  /* As SpkProvider's. It runs on the calling thread where the provider has no others. */
  void (*for_ranges)(const struct SpkKernelContext* context, int64_t count, int64_t cost,
                     SpkRangeBody body, void* argument);
  void* executor;
} SpkKernelContext;

/* An operator's code for one provider. The calls mean what SpkProvider's do, and the last three run
 * with the provider's GPU current on the thread. */
typedef struct SpkKernel {
  const char* provider;                                 /* such as "CPUExecutionProvider" */
  int (*accepts)(const SpkNode* node);                  /* NULL accepts all that the schema does */
  SpkInputUse (*input_use)(void* kernel, size_t index); /* NULL stands for SPK_USE_DATA */
  SpkStatus (*compile)(const SpkKernelContext* context, const SpkNode* node, void** kernel,
                       SpkError* error);
  SpkStatus (*run)(void* kernel, const SpkCall* call, SpkError* error);
  void (*release)(void* kernel); /* may be NULL */
} SpkKernel;

/* Every node that `infer` or a kernel sees fits this schema, and has the defaults filled in. */
typedef struct SpkOperator {
  const char* domain; /* neither ONNX's nor "spokert" */
  const char* name;
  int32_t version; /* the domain's opset in which this meaning appeared, from 1 */
  const SpkParameter* inputs;
  size_t input_count;
  const SpkParameter* outputs;
  size_t output_count;
  const SpkAttribute* attributes;
  size_t attribute_count;
  /* Describes the outputs, or refuses the node. Small constant inputs have their data. The node's
   * outputs have the dtypes that the schema settles, or else SPK_OPAQUE, and keep them and an
   * unknown shape unless they are set. It may be NULL, and is called several times for a node. */
  SpkStatus (*infer)(const SpkNode* node, const SpkInference* inference, SpkError* error);
  const SpkKernel* kernels; /* the first that accepts a node runs it */
  size_t kernel_count;
} SpkOperator;

typedef struct SpkPlugin {
  uint32_t abi_version; /* stays first in every version */
  const SpkOperator* operators;
  size_t operator_count;
  const SpkProvider* provider; /* NULL, or a whole one, whose name ends in "ExecutionProvider" */
} SpkPlugin;

/* The one symbol that a plugin exports. The table is static, as is all that it points to. */
SPK_EXPORT const SpkPlugin* spk_plugin_table(void);

#ifdef __cplusplus
}
#endif

#endif /* SPOKERT_PLUGIN_H_ */

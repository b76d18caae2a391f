/* A second float16 back end, written from docs/spokert/providers/fakelowp.md. It holds every
 * element as a double, and trusts its inputs' shapes. -DOMIT=NAME removes one rounding. */
#include <spokert/provider.h>
#include <stdio.h>
#include <string.h>

#include "float16_operators.h"

/* Functions of one argument, functions that fold their inputs, and whole operators. */
static const struct Entry {
  const char* name;
  double (*unary)(double);
  double (*binary)(double, double);
  void (*whole)(Job*);
} entries[] = {
    {"Abs", .unary = fabs},
    {"Add", .binary = add},
    {"BatchNormalization", .whole = batch_normalization},
    {"Ceil", .unary = ceil},
    {"Clip", .whole = clip},
    {"DequantizeLinear", .whole = dequantize_linear},
    {"Div", .binary = divide},
    {"Erf", .unary = erf},
    {"Exp", .unary = exp},
    {"Floor", .unary = floor},
    {"Gemm", .whole = gemm},
    {"LayerNormalization", .whole = layer_normalization},
    {"LeakyRelu", .whole = leaky_relu},
    {"Log", .unary = log},
    {"MatMul", .whole = matmul},
    {"MatMulInteger", .whole = matmul_integer},
    {"Max", .binary = maximum},
    {"Mean", .whole = mean},
    {"Min", .binary = minimum},
    {"Mul", .binary = multiply},
    {"Neg", .unary = negate},
    {"PRelu", .binary = prelu},
    {"QLinearMatMul", .whole = qlinear_matmul},
    {"QuantizeLinear", .whole = quantize_linear},
    {"Reciprocal", .unary = invert},
    {"Relu", .unary = relu},
    {"Sigmoid", .unary = logistic},
    {"Softmax", .whole = softmax},
    {"Sqrt", .unary = sqrt},
    {"Sub", .binary = subtract},
    {"Sum", .binary = add},
    {"Tanh", .unary = tanh},
};

static const struct Entry* find(const SpkNode* node) {
  for (size_t i = 0; i < sizeof entries / sizeof *entries; ++i) {
    if (!*node->domain && !strcmp(entries[i].name, node->op_type)) return &entries[i];
  }
  return NULL;
}

static double decode(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
  if (exponent == 31) size = fraction ? NAN : INFINITY;
  return bits >> 15 ? -size : size;
}

/* Positive float16 numbers are in the order of their bits. */
static uint16_t encode(double x) {
  if (isnan(x)) return 0x7e00;
  const double size = fabs(nearest_float16(x));
  uint16_t bits = 0;
  for (uint16_t bit = 0x4000; bit; bit >>= 1) {
    if (decode(bits | bit) <= size) bits |= bit;
  }
  return signbit(x) ? bits | 0x8000 : bits;
}

static double element(const SpkTensor* tensor, int64_t i) {
  const void* data = tensor->data;
  if (tensor->dtype == SPK_FLOAT32) return r(INPUT, ((const float*)data)[i]);
  if (tensor->dtype == SPK_FLOAT16) return decode(((const uint16_t*)data)[i]);
  if (tensor->dtype == SPK_INT32) return ((const int32_t*)data)[i];
  return tensor->dtype == SPK_INT8 ? ((const int8_t*)data)[i] : ((const uint8_t*)data)[i];
}

static Tensor read_input(const SpkTensor* given) {
  const Tensor x = tensor(given->rank, given->shape);
  for (int64_t i = 0; i < x.size; ++i) x.data[i] = element(given, i);
  return x;
}

static SpkStatus write_output(const Job* job, size_t index, const SpkCall* call, SpkError* error) {
  const Tensor* y = &job->out[index];
  const SpkDtype dtype = job->node->outputs[index].dtype;
  if (dtype == SPK_ABSENT) return SPK_OK;
  void* data;
  const SpkStatus status = call->allocate_output(call, index, y->shape, y->rank, &data, error);
  for (int64_t i = 0; status == SPK_OK && i < y->size; ++i) {
    if (dtype == SPK_FLOAT32) ((float*)data)[i] = (float)y->data[i];
    if (dtype == SPK_FLOAT16) ((uint16_t*)data)[i] = encode(y->data[i]);
    if (dtype == SPK_INT32) ((int32_t*)data)[i] = (int32_t)y->data[i];
    if (dtype == SPK_INT8) ((int8_t*)data)[i] = (int8_t)y->data[i];
    if (dtype == SPK_UINT8) ((uint8_t*)data)[i] = (uint8_t)y->data[i];
  }
  return status;
}

static SpkStatus run(void* device, void* kernel, const SpkCall* call, SpkError* error) {
  Job job = {.node = kernel};
  const struct Entry* entry = find(job.node);
  for (size_t i = 0; i < call->input_count; ++i) {
    if (call->inputs[i].dtype != SPK_ABSENT) job.in[i] = read_input(&call->inputs[i]);
  }
  if (entry->unary) map(&job, entry->unary);
  if (entry->binary) fold(&job, entry->binary);
  if (entry->whole) entry->whole(&job);
  SpkStatus status = SPK_OK;
  for (size_t i = 0; status == SPK_OK && i < job.node->output_count; ++i) {
    status = write_output(&job, i, call, error);
  }
  for (int i = 0; i < MOST; ++i) {
    free(job.in[i].data);
    free(job.out[i].data);
  }
  return status;
}

static int accepts(void* state, const SpkNode* node) {
  return find(node) && node->input_count <= MOST;
}

static SpkStatus open_device(void* state, const SpkOption* options, size_t count, void** device,
                             SpkError* error) {
  if (count) snprintf(error->message, sizeof error->message, "there are no options");
  return count ? SPK_INVALID_ARGUMENT : SPK_OK;
}

static SpkStatus compile(void* device, const SpkNode* node, void** kernel, SpkError* error) {
  *kernel = (void*)node;
  return SPK_OK;
}

static void close_device(void* device) {}
static void release(void* device, void* kernel) {}

const SpkProvider* spk_provider_table(void) {
  static const SpkProvider table = {
      .abi_version = SPK_PROVIDER_ABI_VERSION,
      .name = "Float16ExecutionProvider",
      .accepts = accepts,
      .open = open_device,
      .close = close_device,
      .compile = compile,
      .run = run,
      .release = release,
  };
  return &table;
}

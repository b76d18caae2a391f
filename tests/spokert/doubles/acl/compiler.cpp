// The double of libacl_op_compiler.
#include <cmath>

#include "operators.h"

namespace doubles::acl {
namespace {

constexpr int kSign = 0x8000, kInfinity = 0x7C00, kNan = 0x7E00;

double from_half(uint16_t bits) {
  const int exponent = (bits & kInfinity) >> 10, fraction = bits & 0x3FF;
  const double special = fraction ? NAN : INFINITY;
  const double size = exponent == 31 ? special
                      : exponent     ? std::ldexp(1024 + fraction, exponent - 25)
                                     : std::ldexp(fraction, -24);
  return bits & kSign ? -size : size;
}

uint16_t to_half(double value) {
  if (std::isnan(value)) return kNan;
  const int sign = std::signbit(value) ? kSign : 0;
  if (std::abs(value) >= 65520) return sign | kInfinity;
  const int exponent = std::max(std::ilogb(value), -14);
  const int steps = std::nearbyint(std::ldexp(std::abs(value), 10 - exponent));
  return sign | (((exponent + 14) << 10) + steps);
}

Tensor checked_tensor(const void* description_handle, const void* buffer_handle) {
  const auto* description = gpu().find<Description>(description_handle);
  const auto* buffer = gpu().find<Buffer>(buffer_handle);
  require(description && buffer, "unknown handle");
  const Tensor tensor{description->type, description->format, description->dims, buffer->data};
  require(tensor.type == kFloat || tensor.type == kFloat16, "the type is not supported");
  require(tensor.dims.size() <= 8, "there are more than 8 axes");
  for (const int64_t extent : tensor.dims) require(extent > 0, "a tensor is empty");
  const size_t size = tensor.count() * (tensor.type == kFloat ? 4 : 2);
  require(buffer->size >= size, "a buffer is smaller than its tensor");
  require(gpu().memory.holds(buffer->data, buffer->size), "a buffer is not in device memory");
  return tensor;
}

std::function<void()> prepare(const char* type, Request request, const Tensor& y) {
  const Definition definition = define(type, request);
  for (const auto& [name, value] : request.attributes.values) {
    require(false, "there is no attribute " + name);
  }
  for (const Tensor& x : request.inputs) require(x.data != y.data, "the output is an input");
  require(y.type == definition.type && y.format == definition.format && y.dims == definition.dims,
          "the output is described wrongly");
  return [=] {
    Dims index(y.dims.size());
    int64_t offset = 0;
    do y.store(offset++, definition.element(index));
    while (advance(index, y.dims));
  };
}

}  // namespace

int64_t Tensor::count() const {
  int64_t product = 1;
  for (const int64_t extent : dims) product *= extent;
  return product;
}

double Tensor::operator[](int64_t offset) const {
  if (type == kFloat) return static_cast<const float*>(data)[offset];
  return from_half(static_cast<const uint16_t*>(data)[offset]);
}

double Tensor::at(const Dims& index) const {
  auto position = index.end() - dims.size();
  int64_t offset = 0;
  for (const int64_t extent : dims) offset = offset * extent + *position++ % extent;
  return (*this)[offset];
}

void Tensor::store(int64_t offset, double value) const {
  if (type == kFloat) {
    static_cast<float*>(data)[offset] = static_cast<float>(value);
  } else {
    static_cast<uint16_t*>(data)[offset] = to_half(value);
  }
}

bool advance(Dims& index, const Dims& dims) {
  for (size_t axis = dims.size(); axis-- > 0; index[axis] = 0) {
    if (++index[axis] < dims[axis]) return true;
  }
  return false;
}

extern "C" int aclopCompileAndExecute(const char* type, int input_count,
                                      const void* const* input_descriptions,
                                      const void* const* inputs, int output_count,
                                      const void* const* output_descriptions, void* const* outputs,
                                      const void* attributes, int engine, int compile_type,
                                      const char* path, void* stream_handle) {
  const std::string call = __func__ + std::string(" ") + type;
  const Entry entry(call.c_str());
  if (entry.must_fail()) return injected_failure();
  try {
    AclStream* stream = usable_stream(stream_handle);
    require(stream, "the stream is not in the current context");
    require(engine == 0 && compile_type == 0 && !path, "it must be a built-in operator");
    require(output_count == 1, "the wrong number of outputs");
    require(!attributes || gpu().find<Attributes>(attributes), "unknown handle");
    Request request;
    if (attributes) request.attributes = *gpu().find<Attributes>(attributes);
    for (int i = 0; i < input_count; ++i) {
      request.inputs.push_back(checked_tensor(input_descriptions[i], inputs[i]));
    }
    const Tensor output = checked_tensor(output_descriptions[0], outputs[0]);
    stream->queue.push_back(prepare(type, request, output));
    return kSuccess;
  } catch (const std::invalid_argument& problem) {
    return reject(entry, problem.what());
  }
}

}  // namespace doubles::acl

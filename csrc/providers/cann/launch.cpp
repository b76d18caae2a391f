#include "providers/cann/launch.h"

#include <memory>

namespace spokert::cann {
namespace {

struct Destroy {
  void operator()(TensorDesc* description) const { acl().aclDestroyTensorDesc(description); }
  void operator()(DataBuffer* buffer) const { acl().aclDestroyDataBuffer(buffer); }
  void operator()(OpAttr* attributes) const { acl().aclopDestroyAttr(attributes); }
};

template <typename T>
using Owned = std::unique_ptr<T, Destroy>;

template <typename T>
Owned<T> own(T* created, const char* call) {
  check_created(created, call);
  return Owned<T>(created);
}

struct Operand {
  explicit Operand(const Tensor& tensor)
      : description(own(
            acl().aclCreateTensorDesc(acl_type(tensor.dtype), static_cast<int>(tensor.shape.size()),
                                      tensor.shape.data(), tensor.format),
            "aclCreateTensorDesc")),
        buffer(own(acl().aclCreateDataBuffer(const_cast<void*>(tensor.data),
                                             byte_size(tensor.dtype, tensor.shape)),
                   "aclCreateDataBuffer")) {}

  Owned<TensorDesc> description;
  Owned<DataBuffer> buffer;
};

struct SetAttribute {
  void operator()(bool value) const { SPK_ACL(aclopSetAttrBool, all, name, value); }
  void operator()(int64_t value) const { SPK_ACL(aclopSetAttrInt, all, name, value); }
  void operator()(float value) const { SPK_ACL(aclopSetAttrFloat, all, name, value); }
  void operator()(const std::string& value) const {
    SPK_ACL(aclopSetAttrString, all, name, value.c_str());
  }
  void operator()(const Shape& values) const {
    SPK_ACL(aclopSetAttrListInt, all, name, static_cast<int>(values.size()), values.data());
  }

  OpAttr* all;
  const char* name;
};

void fill_bytes(Device& device, const Tensor& tensor, uint8_t byte) {
  device.fill(const_cast<void*>(tensor.data), byte, byte_size(tensor.dtype, tensor.shape));
}

}  // namespace

Tensor Tensor::input(const Call& call, size_t index) {
  return {call.dtype(index), call.shape(index), call.input(index)};
}

Tensor Tensor::output(const Call& call, const Shape& shape) {
  return {call.dtype(0), shape, call.output(0, shape)};
}

Tensor Tensor::scratch(const Call& call, const Shape& shape, SpkDtype dtype) {
  if (dtype == SPK_ABSENT) dtype = call.dtype(0);
  return {dtype, shape, call.scratch<char>({static_cast<int64_t>(byte_size(dtype, shape))})};
}

DataType acl_type(SpkDtype dtype) {
  return dtype == SPK_FLOAT16 ? DataType::kFloat16 : DataType::kFloat;
}

void launch(Device& device, const char* type, const std::vector<Tensor>& inputs,
            const Tensor& output, const std::vector<Attribute>& attributes) {
  const Owned<OpAttr> all = own(acl().aclopCreateAttr(), "aclopCreateAttr");
  for (const auto& [name, value] : attributes) std::visit(SetAttribute{all.get(), name}, value);

  std::vector<Operand> operands(inputs.begin(), inputs.end());
  operands.emplace_back(output);
  std::vector<const TensorDesc*> descriptions;
  std::vector<DataBuffer*> buffers;
  for (const Operand& operand : operands) {
    descriptions.push_back(operand.description.get());
    buffers.push_back(operand.buffer.get());
  }

  const Device::Turn turn(device);
  check(acl().aclopCompileAndExecute(type, static_cast<int>(inputs.size()), descriptions.data(),
                                     buffers.data(), 1, &descriptions.back(), &buffers.back(),
                                     all.get(), Engine::kSystem, Origin::kBuiltIn, nullptr,
                                     turn.stream()),
        std::string("aclopCompileAndExecute of ") + type);
}

void fill_with_zeros(Device& device, const Tensor& tensor) { fill_bytes(device, tensor, 0); }

// With every bit set, a number of either type is a NaN.
void fill_with_nans(Device& device, const Tensor& tensor) { fill_bytes(device, tensor, 0xFF); }

}  // namespace spokert::cann

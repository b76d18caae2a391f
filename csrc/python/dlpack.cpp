#include "python/dlpack.h"

#include <algorithm>

#include "common/error.h"
#include "common/tensor.h"

namespace spokert::python {
namespace {

// The layouts of dlpack.h, version 1.
struct DlType {
  uint8_t code, bits;
  uint16_t lanes;
};

struct DlTensor {
  void* data;
  int32_t device_type, device_id, rank;
  DlType type;
  const int64_t *shape, *strides;
  uint64_t byte_offset;
};

struct Legacy {
  static constexpr const char *kName = "dltensor", *kUsedName = "used_dltensor";

  DlTensor tensor;
  void* context;
  void (*deleter)(Legacy*);
};

struct Versioned {
  static constexpr const char *kName = "dltensor_versioned", *kUsedName = "used_dltensor_versioned";
  static constexpr uint32_t kMajor = 1;
  static constexpr uint64_t kIsCopied = 2;

  uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  DlTensor tensor;
};

enum TypeCode : uint8_t { kInt = 0, kUInt = 1, kFloat = 2, kBool = 6 };

constexpr std::pair<SpkDtype, TypeCode> kTypeCodes[] = {
    {SPK_FLOAT16, kFloat}, {SPK_FLOAT32, kFloat}, {SPK_FLOAT64, kFloat}, {SPK_BOOL, kBool},
    {SPK_INT8, kInt},      {SPK_INT16, kInt},     {SPK_INT32, kInt},     {SPK_INT64, kInt},
    {SPK_UINT8, kUInt},    {SPK_UINT16, kUInt},   {SPK_UINT32, kUInt},   {SPK_UINT64, kUInt},
};

SpkDtype dtype_of(DlType type) {
  for (const auto& [dtype, code] : kTypeCodes) {
    if (code == type.code && 8 * dtype_size(dtype) == type.bits && type.lanes == 1) return dtype;
  }
  refuse("spokert has no such type on a device (code ", type.code, ", bits ", type.bits, ", lanes ",
         type.lanes, ")");
}

DlType type_of(SpkDtype wanted) {
  for (const auto& [dtype, code] : kTypeCodes) {
    if (dtype == wanted) return {code, static_cast<uint8_t>(8 * dtype_size(dtype)), 1};
  }
  refuse("DLPack has no type for ", dtype_name(wanted));
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

// The stride of an axis of length 1 means nothing, nor does any of an empty tensor.
void require_dense(const Shape& shape, const int64_t* strides) {
  if (element_count(shape) == 0 || !strides) return;
  const Shape dense = row_major_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 || strides[axis] == dense[axis]) continue;
    refuse("it is not dense and row-major (shape ", shape, ", strides ",
           Shape(strides, strides + shape.size()), "); make it contiguous first");
  }
}

ForeignTensor read(const DlTensor& tensor, std::shared_ptr<void> owner) {
  if (tensor.rank < 0 || (tensor.rank > 0 && !tensor.shape)) refuse("it has no shape");
  const uintptr_t base = reinterpret_cast<uintptr_t>(tensor.data);
  const SpkTensor view{dtype_of(tensor.type), tensor.rank, tensor.shape,
                       reinterpret_cast<const void*>(base ? base + tensor.byte_offset : 0)};
  require_dense(shape_of(view), tensor.strides);
  return {std::move(owner), view, {tensor.device_type, tensor.device_id}};
}

// Null unless the capsule is of this kind, and has not been consumed.
template <typename Managed>
Managed* unconsumed(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, Managed::kName)) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
}

template <typename Managed>
std::shared_ptr<void> consume(PyObject* capsule, Managed* managed) {
  PyCapsule_SetName(capsule, Managed::kUsedName);
  return {managed, [](Managed* done) {
            if (done->deleter) done->deleter(done);
          }};
}

// What a capsule points to. It holds no Python object, so any thread may delete it at any time.
template <typename Managed>
struct Export {
  Managed managed;
  std::shared_ptr<SpkResult> result;
  Shape strides;
};

template <typename Managed>
PyObject* to_capsule(Managed header, std::shared_ptr<SpkResult> result, DlDevice device) {
  const SpkTensor view = spk_result_tensor(result.get());
  const DlType type = type_of(view.dtype);
  auto* exported =
      new Export<Managed>{header, std::move(result), row_major_strides(shape_of(view))};
  Managed& managed = exported->managed;
  managed.tensor = {const_cast<void*>(view.data),
                    device.first,
                    device.second,
                    view.rank,
                    type,
                    view.shape,
                    exported->strides.data(),
                    0};
  managed.context = exported;
  managed.deleter = [](Managed* done) { delete static_cast<Export<Managed>*>(done->context); };
  PyObject* capsule = PyCapsule_New(&managed, Managed::kName, [](PyObject* dropped) {
    if (Managed* unused = unconsumed<Managed>(dropped)) unused->deleter(unused);
  });
  if (!capsule) delete exported;
  return capsule;
}

}  // namespace

ForeignTensor import_capsule(PyObject* capsule) {
  if (auto* legacy = unconsumed<Legacy>(capsule)) {
    return read(legacy->tensor, consume(capsule, legacy));
  }
  auto* versioned = unconsumed<Versioned>(capsule);
  if (!versioned) refuse("__dlpack__ did not return an unused DLPack capsule");
  std::shared_ptr<void> owner = consume(capsule, versioned);
  if (versioned->major != Versioned::kMajor) {
    refuse("it is of DLPack version ", versioned->major, ", and spokert reads version 1");
  }
  return read(versioned->tensor, std::move(owner));
}

PyObject* export_capsule(std::shared_ptr<SpkResult> result, DlDevice device, bool versioned,
                         bool is_copy) {
  if (!versioned) return to_capsule(Legacy{}, std::move(result), device);
  Versioned header{};
  header.major = Versioned::kMajor;
  header.flags = is_copy ? Versioned::kIsCopied : 0;
  return to_capsule(header, std::move(result), device);
}

}  // namespace spokert::python

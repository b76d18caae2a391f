// A provider with memory of its own, which the host cannot read. It counts what it is asked to do.
//
// Its one kernel negates its first input. Attributes change that: `second` is the SpkInputUse of
// the second input, whose first number is added as `compile` or `run` sees it, and `share` makes
// the output that input instead, as a vector of `length`.
#include <spokert/provider.h>
#include <stdlib.h>
#include <string.h>

extern "C" {
SPK_EXPORT int allocations, deallocations, uploads, downloads;
}

namespace {

// Turns a host address into one that faults, and back.
template <typename T>
T* flip(T* address) {
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(address) ^ uintptr_t{1} << 62);
}

int64_t attribute(const SpkNode& node, const char* name, int64_t otherwise) {
  for (size_t i = 0; i < node.attribute_count; ++i) {
    const SpkNamedTensor& given = node.attributes[i];
    if (strcmp(given.name, name) == 0) return *static_cast<const int64_t*>(given.tensor.data);
  }
  return otherwise;
}

struct Kernel {
  int64_t second, share, length;
  float packed;
};

SpkStatus compile(void*, const SpkNode* node, void** kernel, SpkError*) {
  const void* constant = node->input_count > 1 ? node->inputs[1].data : nullptr;
  *kernel = new Kernel{attribute(*node, "second", SPK_USE_SHAPE), attribute(*node, "share", -1),
                       attribute(*node, "length", 0),
                       constant ? *static_cast<const float*>(constant) : 0};
  return SPK_OK;
}

float addend(const Kernel& kernel, const SpkCall& call) {
  if (kernel.second == SPK_USE_SHAPE) return kernel.packed;
  const auto* data = static_cast<const float*>(call.inputs[1].data);
  return kernel.second == SPK_USE_HOST_DATA ? *data : *flip(data);
}

SpkStatus run(void*, void* compiled, const SpkCall* call, SpkError* error) {
  const Kernel& kernel = *static_cast<Kernel*>(compiled);
  if (kernel.share >= 0) return call->share_output(call, 0, kernel.share, &kernel.length, 1, error);
  const SpkTensor& x = call->inputs[0];
  void *y, *scratch;
  SpkStatus status = call->allocate_output(call, 0, x.shape, x.rank, &y, error);
  if (status == SPK_OK) status = call->allocate_scratch(call, sizeof(float), &scratch, error);
  if (status != SPK_OK) return status;
  const float& added = *flip(static_cast<float*>(scratch)) = addend(kernel, *call);
  for (int64_t i = 0; i < x.shape[0]; ++i) {
    flip(static_cast<float*>(y))[i] = added - flip(static_cast<const float*>(x.data))[i];
  }
  return SPK_OK;
}

}  // namespace

const SpkProvider* spk_provider_table() {
  static const SpkProvider table = {
      SPK_PROVIDER_ABI_VERSION,
      "Remote",
      nullptr,
      [](void*, const SpkNode*) { return 1; },
      [](void*, const SpkOption*, size_t, void**, SpkError*) -> SpkStatus { return SPK_OK; },
      [](void*) {},
      compile,
      run,
      [](void*, void* kernel) { delete static_cast<Kernel*>(kernel); },
      [](void*, size_t size, void** data, SpkError*) -> SpkStatus {
        ++allocations;
        *data = flip(malloc(size));
        return SPK_OK;
      },
      [](void*, void* data) {
        ++deallocations;
        free(flip(data));
      },
      [](void*, void* to, const void* from, size_t size, SpkError*) -> SpkStatus {
        ++uploads;
        memcpy(flip(to), from, size);
        return SPK_OK;
      },
      [](void*, void* to, const void* from, size_t size, SpkError*) -> SpkStatus {
        ++downloads;
        memcpy(to, flip(from), size);
        return SPK_OK;
      },
      [](void*, void* kernel, size_t index) -> SpkInputUse {
        return index == 1 ? static_cast<Kernel*>(kernel)->second : SpkInputUse{SPK_USE_DATA};
      },
      nullptr,
  };
  return &table;
}

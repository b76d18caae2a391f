// A double of libcuda.so.1. Names, signatures and codes are those of cuda.h, which is not included
// because the tests run without an SDK.
#include <elf.h>

#include <cstdio>
#include <cstring>

#include "events.h"
#include "host_kernels.h"

using namespace doubles;

namespace {

enum Result {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNoBinaryForGpu = 209,
  kInvalidHandle = 400,
  kNotFound = 500,
  kUnknown = 999,
};

struct Module : Object {
  std::string image;
};

struct Image {
  size_t size;
  int architecture;
  bool is_cubin;
};

Image inspect(const char* bytes) {
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) {
    int architecture = 0;
    if (const char* target = std::strstr(bytes, ".target")) {
      std::sscanf(target, ".target sm_%d", &architecture);
    }
    return {std::strlen(bytes), architecture, false};
  }
  Elf64_Ehdr elf;
  std::memcpy(&elf, bytes, sizeof elf);
  const int architecture = (elf.e_ident[EI_ABIVERSION] < 8 ? elf.e_flags : elf.e_flags >> 8) & 0xFF;
  return {elf.e_shoff + elf.e_shnum * elf.e_shentsize, elf.e_machine == EM_CUDA ? architecture : 0,
          true};
}

template <typename Body>
int after_init(const char* function, Body body) {
  const Entry entry(function);
  if (entry.must_fail()) return kUnknown;
  if (!gpu().initialised) return entry.misuse("called before cuInit", kNotInitialized);
  return body(entry);
}

template <typename Body>
int on_device(const char* function, int device, Body body) {
  return after_init(function, [&](const Entry& entry) -> int {
    if (device < 0 || device >= gpu().count) return entry.misuse("no such GPU", kInvalidDevice);
    return body(entry);
  });
}

template <typename Body>
int in_context(const char* function, Body body) {
  return after_init(function, [&](const Entry& entry) -> int {
    if (!gpu().has_context()) return entry.misuse("no current context", kInvalidContext);
    return body(entry);
  });
}

template <typename T, typename Body>
int with_object(const char* function, void* handle, Body body) {
  return in_context(function, [&](const Entry& entry) -> int {
    T* object = gpu().find<T>(handle);
    return object ? body(entry, *object) : entry.misuse("a bad handle", kInvalidHandle);
  });
}

int enqueue_transfer(const char* function, void* stream, const void* device, const void* host,
                     size_t size, std::function<void()> work) {
  return with_object<Stream>(function, stream, [&](const Entry& entry, Stream& on) -> int {
    if (!gpu().memory.holds(device, size) || gpu().memory.holds(host, 1)) {
      return entry.misuse("a pointer is out of range, or to the wrong memory", kInvalidValue);
    }
    on.queue.push_back(std::move(work));
    return kSuccess;
  });
}

template <typename T, typename Value>
int yield(T* out, Value value) {
  *out = value;
  return kSuccess;
}

}  // namespace

extern "C" {

int cuGetErrorName(int result, const char** name) {
  static const std::map<int, const char*> names = {
      {kInvalidValue, "CUDA_ERROR_INVALID_VALUE"},
      {kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
      {kUnknown, "CUDA_ERROR_UNKNOWN"},
  };
  *name = names.count(result) ? names.at(result) : nullptr;
  return *name ? kSuccess : kInvalidValue;
}

int cuInit(unsigned flags) {
  const Entry entry(__func__);
  if (entry.must_fail()) return kUnknown;
  if (flags != 0) return entry.misuse("flags must be 0", kInvalidValue);
  gpu().initialised = gpu().count > 0;
  return gpu().initialised ? kSuccess : kNoDevice;
}

int cuDriverGetVersion(int* version) {
  const Entry entry(__func__);
  return entry.must_fail() ? kUnknown : yield(version, gpu().driver_version);
}

int cuDeviceGetCount(int* count) {
  return after_init(__func__, [&](const Entry&) { return yield(count, gpu().count); });
}

int cuDeviceGet(int* device, int ordinal) {
  return on_device(__func__, ordinal, [&](const Entry&) { return yield(device, ordinal); });
}

int cuDeviceGetName(char* name, int size, int device) {
  return on_device(__func__, device, [&](const Entry&) {
    std::snprintf(name, size, "Simulated GPU");
    return kSuccess;
  });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int kMajor = 75, kMinor = 76;
  return on_device(__func__, device, [&](const Entry& entry) {
    if (attribute == kMajor) return yield(value, gpu().architecture / 10);
    if (attribute == kMinor) return yield(value, gpu().architecture % 10);
    return entry.misuse("an unknown attribute", kInvalidValue);
  });
}

// The call that releases it is left out, so that a provider which looks for it cannot start.
int cuDevicePrimaryCtxRetain(void** context, int device) {
  return on_device(__func__, device, [&](const Entry&) {
    ++gpu().context_references;
    return yield(context, &gpu());
  });
}

int cuCtxPushCurrent_v2(void* context) {
  return after_init(__func__, [&](const Entry& entry) -> int {
    if (context != &gpu() || gpu().context_references == 0) {
      return entry.misuse("not a live context", kInvalidContext);
    }
    ++context_depth();
    return kSuccess;
  });
}

int cuCtxPopCurrent_v2(void** context) {
  return in_context(__func__, [&](const Entry&) {
    --context_depth();
    return yield(context, &gpu());
  });
}

int cuStreamCreate(void** stream, unsigned) {
  return in_context(__func__, [&](const Entry&) { return yield(stream, gpu().create<Stream>()); });
}

int cuStreamSynchronize(void* stream) {
  const Entry entry(__func__);
  if (!gpu().has_context()) return entry.misuse("no current context", kInvalidContext);
  Stream* waited = gpu().find<Stream>(stream);
  if (!waited) return entry.misuse("a bad handle", kInvalidHandle);
  gpu().finish(*waited);  // Even when it reports a failure, the work is over.
  return entry.must_fail() ? kUnknown : kSuccess;
}

int cuStreamDestroy_v2(void* stream) {
  return with_object<Stream>(__func__, stream, [&](const Entry&, Stream& destroyed) {
    gpu().finish(destroyed);
    gpu().objects.erase(stream);
    return kSuccess;
  });
}

int cuEventCreate(void** event, unsigned) {
  return in_context(__func__, [&](const Entry&) { return yield(event, gpu().create<Event>()); });
}

int cuEventRecord(void* event, void* stream) {
  return with_object<Event>(__func__, event, [&](const Entry& entry, Event& recorded) {
    Stream* on = gpu().find<Stream>(stream);
    return on ? yield(&recorded.mark, record(*on)) : entry.misuse("a bad stream", kInvalidHandle);
  });
}

int cuStreamWaitEvent(void* stream, void* event, unsigned flags) {
  return with_object<Event>(__func__, event, [&](const Entry& entry, Event& awaited) -> int {
    if (!any_stream(stream) || flags != 0) return entry.misuse("a bad argument", kInvalidValue);
    if (awaited.mark) queue_wait(*any_stream(stream), awaited.mark);
    return kSuccess;
  });
}

int cuEventSynchronize(void* event) {
  return with_object<Event>(__func__, event, [&](const Entry&, Event& awaited) {
    if (awaited.mark) reach(*awaited.mark);
    return kSuccess;
  });
}

int cuEventDestroy_v2(void* event) {
  return with_object<Event>(__func__, event, [&](const Entry&, Event&) {
    gpu().objects.erase(event);
    return kSuccess;
  });
}

int cuCtxSynchronize() {
  return in_context(__func__, [&](const Entry&) {
    finish_all_streams();
    return kSuccess;
  });
}

int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t size, void* stream) {
  return enqueue_transfer(__func__, stream, gpu().memory.holds(from, size) ? to : nullptr, nullptr,
                          size, [=] { std::memcpy(to, from, size); });
}

int cuModuleLoadData(void** module, const char* bytes) {
  return in_context(__func__, [&](const Entry& entry) -> int {
    const auto [size, architecture, is_cubin] = inspect(bytes);
    if (architecture == 0) return entry.misuse("neither a cubin nor PTX", kInvalidImage);
    if (architecture > gpu().architecture ||
        (is_cubin && architecture / 10 != gpu().architecture / 10)) {
      return entry.misuse("code for another GPU", kNoBinaryForGpu);
    }
    Module* loaded = gpu().create<Module>();
    loaded->image.assign(bytes, size);
    return yield(module, loaded);
  });
}

int cuModuleUnload(void* module) {
  return with_object<Module>(__func__, module, [&](const Entry&, Module&) {
    gpu().objects.erase(module);
    return kSuccess;
  });
}

int cuModuleGetFunction(HostKernel* function, void* module, const char* name) {
  return with_object<Module>(__func__, module, [&](const Entry&, Module& loaded) -> int {
    const HostKernel kernel = find_host_kernel(name);
    if (!kernel || loaded.image.find(name) == std::string::npos) return kNotFound;
    return yield(function, kernel);
  });
}

int cuLaunchKernel(HostKernel function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                   void* stream, void** arguments, void** extra) {
  return with_object<Stream>(__func__, stream, [&](const Entry& entry, Stream& on) -> int {
    if (blocks == 0 || blocks > 0x7FFFFFFF || threads == 0 || threads > 1024) {
      return entry.misuse("an impossible grid", kInvalidValue);
    }
    if (blocks_y != 1 || blocks_z != 1 || threads_y != 1 || threads_z != 1 || shared_bytes ||
        extra) {
      return entry.misuse("a kind of launch that the double lacks", kInvalidValue);
    }
    std::function<void()> work = function({blocks, threads, arguments});
    if (!work) return entry.misuse("an argument is not a device pointer", kInvalidValue);
    on.queue.push_back(std::move(work));
    return kSuccess;
  });
}

int cuMemAlloc_v2(void** data, size_t size) {
  return in_context(__func__, [&](const Entry& entry) -> int {
    if (size == 0) return entry.misuse("zero bytes", kInvalidValue);
    *data = gpu().memory.allocate(size);
    return *data ? kSuccess : kOutOfMemory;
  });
}

int cuMemFree_v2(void* data) {
  return in_context(__func__, [&](const Entry& entry) -> int {
    return gpu().memory.free(data) ? kSuccess : entry.misuse("not allocated", kInvalidValue);
  });
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t size, void* stream) {
  return enqueue_transfer(__func__, stream, to, from, size, [=] { std::memcpy(to, from, size); });
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size, void* stream) {
  return enqueue_transfer(__func__, stream, from, to, size, [=] { std::memcpy(to, from, size); });
}

}  // extern "C"

// A double of libamdhip64.so.5. Names, signatures and codes are those of hip_runtime_api.h, which
// is not included because the tests run without an SDK.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "events.h"
#include "host_kernels.h"

using namespace doubles;

namespace {

enum Status {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kNoBinaryForGpu = 209,
  kInvalidHandle = 400,
  kNotFound = 500,
  kUnknown = 999,
};

struct Module : Object {
  std::string_view code;
};

struct GpuStream : Stream {
  int device;
};

thread_local int current_device = 0;

// The tests give an architecture in hexadecimal, such as 0x90a.
std::string architecture() {
  char name[16];
  std::snprintf(name, sizeof name, "gfx%x", gpu().architecture);
  return name;
}

// The GPU's code object in one of clang's offload bundles; empty if there is none.
std::string_view unbundle(const char* bundle) {
  constexpr std::string_view kMagic = "__CLANG_OFFLOAD_BUNDLE__";
  if (std::string_view(bundle, kMagic.size()) != kMagic) return {};
  const char* next = bundle + kMagic.size();
  const auto number = [&] {
    uint64_t value;
    std::memcpy(&value, next, sizeof value);
    next += sizeof value;
    return value;
  };
  for (uint64_t left = number(); left > 0; --left) {
    const uint64_t offset = number(), size = number(), length = number();
    const std::string_view target(next, length);
    if (target == "hipv4-amdgcn-amd-amdhsa--" + architecture()) return {bundle + offset, size};
    next += length;
  }
  return {};
}

template <typename Body>
int call(const char* function, Body body) {
  const Entry entry(function);
  return entry.must_fail() ? kUnknown : body(entry);
}

template <typename T, typename Body>
int with(const char* function, void* handle, Body body) {
  return call(function, [&](const Entry& entry) -> int {
    T* object = gpu().find<T>(handle);
    return object ? body(entry, *object) : entry.misuse("a bad handle", kInvalidHandle);
  });
}

// `prepare` returns the work, or nothing if an argument is bad.
template <typename Prepare>
int enqueue(const char* function, void* stream, Prepare prepare) {
  return with<GpuStream>(function, stream, [&](const Entry& entry, GpuStream& on) -> int {
    if (on.device != current_device) return entry.misuse("another GPU is current", kInvalidDevice);
    std::function<void()> work = prepare();
    if (!work) return entry.misuse("a bad argument", kInvalidValue);
    on.queue.push_back(std::move(work));
    return kSuccess;
  });
}

template <typename T>
int destroy(const char* function, void* handle) {
  return with<T>(function, handle, [&](const Entry&, [[maybe_unused]] T& object) {
    if constexpr (std::is_same_v<T, Stream>) gpu().finish(object);
    gpu().objects.erase(handle);
    return kSuccess;
  });
}

template <typename T, typename Value>
int answer(const char* function, T* out, Value value) {
  return call(function, [&](const Entry&) {
    *out = value();
    return kSuccess;
  });
}

}  // namespace

extern "C" {

const char* hipGetErrorName(int status) {
  return status == kOutOfMemory ? "hipErrorOutOfMemory" : "hipErrorUnknown";
}

int hipGetDeviceCount(int* count) {
  return call(__func__,
              [&](const Entry&) { return (*count = gpu().count) ? kSuccess : kNoDevice; });
}

int hipGetDeviceProperties(char* properties, int device) {
  constexpr size_t kSize = 792, kArchitectureOffset = 396;
  return call(__func__, [&](const Entry& entry) -> int {
    if (device < 0 || device >= gpu().count) return entry.misuse("no such GPU", kInvalidDevice);
    std::memset(properties, 0xFF, kSize);
    std::strcpy(properties, "Simulated Radeon");
    std::strcpy(properties + kArchitectureOffset, (architecture() + ":xnack-").c_str());
    return kSuccess;
  });
}

int hipGetDevice(int* device) {
  return answer(__func__, device, [] { return current_device; });
}

// A thread that is left on another GPU counts as a leak.
int hipSetDevice(int device) {
  return call(__func__, [&](const Entry& entry) -> int {
    if (device < 0 || device >= gpu().count) return entry.misuse("no such GPU", kInvalidDevice);
    context_depth() = current_device = device;
    return kSuccess;
  });
}

int hipDeviceSynchronize() {
  return call(__func__, [](const Entry&) {
    finish_all_streams();
    return kSuccess;
  });
}

int hipStreamCreateWithFlags(void** stream, unsigned) {
  return answer(__func__, stream, [] {
    GpuStream* created = gpu().create<GpuStream>();
    created->device = current_device;
    return created;
  });
}

int hipStreamSynchronize(void* stream) {
  const Entry entry(__func__);
  Stream* waited = gpu().find<Stream>(stream);
  if (waited) gpu().finish(*waited);  // Even when it reports a failure, the work is over.
  if (entry.must_fail()) return kUnknown;
  return waited ? kSuccess : entry.misuse("a bad handle", kInvalidHandle);
}

int hipStreamWaitEvent(void* stream, void* event, unsigned flags) {
  return with<Event>(__func__, event, [&](const Entry& entry, Event& awaited) -> int {
    Stream* waiting = stream ? gpu().find<Stream>(stream) : any_stream(nullptr);
    if (!waiting || flags != 0) return entry.misuse("a bad stream or flag", kInvalidValue);
    if (awaited.mark) queue_wait(*waiting, awaited.mark);
    return kSuccess;
  });
}

int hipStreamDestroy(void* stream) { return destroy<Stream>(__func__, stream); }

int hipEventCreateWithFlags(void** event, unsigned) {
  return answer(__func__, event, [] { return gpu().create<Event>(); });
}

int hipEventRecord(void* event, void* stream) {
  return with<Stream>(__func__, stream, [&](const Entry& entry, Stream& on) -> int {
    Event* recorded = gpu().find<Event>(event);
    if (!recorded) return entry.misuse("a bad event", kInvalidHandle);
    recorded->mark = record(on);
    return kSuccess;
  });
}

int hipEventSynchronize(void* event) {
  return with<Event>(__func__, event, [](const Entry&, Event& found) {
    if (found.mark) reach(*found.mark);
    return kSuccess;
  });
}

int hipEventDestroy(void* event) { return destroy<Event>(__func__, event); }

int hipMalloc(void** data, size_t size) {
  return call(__func__, [&](const Entry&) {
    return (*data = gpu().memory.allocate(size)) ? kSuccess : kOutOfMemory;
  });
}

int hipFree(void* data) {
  return call(__func__, [&](const Entry& entry) -> int {
    return gpu().memory.free(data) ? kSuccess : entry.misuse("not allocated", kInvalidValue);
  });
}

// The kinds are host to host, host to device, device to host, and device to device.
int hipMemcpyAsync(void* to, const void* from, size_t size, int kind, void* stream) {
  return enqueue(__func__, stream, [&]() -> std::function<void()> {
    if (kind != gpu().memory.holds(to, size) + 2 * gpu().memory.holds(from, size)) return nullptr;
    return [=] { std::memcpy(to, from, size); };
  });
}

int hipModuleLoadData(void** module, const char* bundle) {
  return call(__func__, [&](const Entry& entry) -> int {
    const std::string_view code = unbundle(bundle);
    if (code.empty()) return entry.misuse("no code for the GPU", kNoBinaryForGpu);
    Module* loaded = gpu().create<Module>();
    loaded->code = code;
    *module = loaded;
    return kSuccess;
  });
}

// A code object describes each of its kernels in a symbol that ends with ".kd".
int hipModuleGetFunction(HostKernel* function, void* module, const char* name) {
  return with<Module>(__func__, module, [&](const Entry&, Module& loaded) {
    *function = find_host_kernel(name);
    const bool is_built = loaded.code.find(std::string(name) + ".kd") != std::string_view::npos;
    return *function && is_built ? kSuccess : kNotFound;
  });
}

int hipModuleUnload(void* module) { return destroy<Module>(__func__, module); }

int hipModuleLaunchKernel(HostKernel function, unsigned blocks, unsigned blocks_y,
                          unsigned blocks_z, unsigned threads, unsigned threads_y,
                          unsigned threads_z, unsigned shared_bytes, void* stream, void** arguments,
                          void** extra) {
  return enqueue(__func__, stream, [&]() -> std::function<void()> {
    const uint64_t total = uint64_t{blocks} * threads;  // HIP counts a grid's threads in 32 bits.
    const bool is_linear = blocks_y * blocks_z * threads_y * threads_z == 1;
    if (total == 0 || total > UINT32_MAX || threads > 1024 || !is_linear || shared_bytes || extra) {
      return nullptr;
    }
    return function({blocks, threads, arguments});
  });
}

}  // extern "C"

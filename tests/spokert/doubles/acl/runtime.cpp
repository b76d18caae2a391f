// The double of libascendcl. A call that releases or waits does so even when it reports a failure.
#include <cstring>
#include <utility>

#include "objects.h"

using namespace doubles;
using namespace doubles::acl;

namespace {

constexpr int kHostToDevice = 1, kDeviceToHost = 2;

bool initialised = false;  // for the process, so a reset leaves it
thread_local const void* current_handle = nullptr;
thread_local std::string recent_error;

Context* current_context() { return gpu().find<Context>(current_handle); }

int fail(const std::string& message, int code) {
  recent_error += message;
  return code;
}

int outcome(const Entry& entry) { return entry.must_fail() ? injected_failure() : kSuccess; }

int without_context(const Entry& entry) {
  return reject(entry, "the thread has no context", kContextNull);
}

int foreign_stream(const Entry& entry) {
  return reject(entry, "the stream is not in the current context", kStreamContext);
}

bool has_queued_work() {
  for (const auto& [handle, object] : gpu().objects) {
    const AclStream* stream = usable_stream(handle);
    if (stream && !stream->queue.empty()) return true;
  }
  return false;
}

template <typename T>
T* create(const Entry& entry) {
  return outcome(entry) == kSuccess ? gpu().create<T>() : nullptr;
}

template <typename T>
int destroy(const Entry& entry, const void* handle) {
  if (!gpu().find<T>(handle)) return reject(entry, "unknown handle");
  gpu().objects.erase(handle);
  return outcome(entry);
}

template <typename Value>
int set_attribute(const char* function, void* handle, const char* name, Value value) {
  const Entry entry(function);
  if (entry.must_fail()) return injected_failure();
  auto* attributes = gpu().find<Attributes>(handle);
  if (!attributes) return reject(entry, "unknown handle");
  attributes->values[name] = std::move(value);
  return kSuccess;
}

}  // namespace

namespace doubles::acl {

int injected_failure() { return fail("EE9999: the double was told to fail", kInternalError); }

int reject(const Entry& entry, const std::string& problem, int code) {
  return fail(problem, entry.misuse(problem.c_str(), code));
}

AclStream* usable_stream(const void* handle) {
  auto* stream = gpu().find<AclStream>(handle);
  return stream && stream->context == current_context() ? stream : nullptr;
}

}  // namespace doubles::acl

extern "C" {

int aclInit(const char*) {
  const Entry entry(__func__);
  if (entry.must_fail()) return injected_failure();
  return std::exchange(initialised, true) ? kRepeatInitialize : kSuccess;
}

// It clears the message, and gives null if there is none.
const char* aclGetRecentErrMsg() {
  thread_local std::string message;
  message = std::exchange(recent_error, "");
  return message.empty() ? nullptr : message.c_str();
}

int aclrtGetDeviceCount(uint32_t* count) {
  const Entry entry(__func__);
  *count = gpu().count;
  return outcome(entry);
}

int aclrtCreateContext(void** context, int32_t device) {
  const Entry entry(__func__);
  if (entry.must_fail()) return injected_failure();
  if (!initialised) return reject(entry, "aclInit has not been called", kUninitialized);
  if (device < 0 || device >= gpu().count) return reject(entry, "no such device", kInvalidDevice);
  current_handle = *context = gpu().create<Context>();
  gpu().calls.back() += " " + std::to_string(device);
  return kSuccess;
}

int aclrtDestroyContext(void* handle) {
  const Entry entry(__func__);
  const auto* context = gpu().find<Context>(handle);
  if (context && context->streams > 0) return reject(entry, "it still has a stream");
  current_handle = nullptr;  // ACL does not promise to leave the thread its own.
  return destroy<Context>(entry, handle);
}

int aclrtGetCurrentContext(void** context) {
  const Entry entry(__func__);
  if (entry.must_fail()) return injected_failure();
  if (!current_context()) return fail("EE1001: the context is null", kContextNull);
  *context = current_context();
  return kSuccess;
}

int aclrtSetCurrentContext(void* context) {
  const Entry entry(__func__);
  if (!gpu().find<Context>(context)) return fail("EE1001: the context is gone", kContextNull);
  current_handle = context;
  return outcome(entry);
}

int aclrtCreateStream(void** handle) {
  const Entry entry(__func__);
  if (entry.must_fail()) return injected_failure();
  if (!current_context()) return without_context(entry);
  auto* stream = gpu().create<AclStream>();
  stream->context = current_context();
  ++stream->context->streams;
  *handle = stream;
  return kSuccess;
}

int aclrtSynchronizeStream(void* handle) {
  const Entry entry(__func__);
  AclStream* stream = usable_stream(handle);
  if (!stream) return foreign_stream(entry);
  gpu().finish(*stream);
  return outcome(entry);
}

int aclrtDestroyStream(void* handle) {
  const Entry entry(__func__);
  const AclStream* stream = usable_stream(handle);
  if (!stream) return foreign_stream(entry);
  if (!stream->queue.empty()) return reject(entry, "it has not been synchronised");
  --stream->context->streams;
  return destroy<AclStream>(entry, handle);
}

int aclrtMalloc(void** data, size_t size, int policy) {
  const Entry entry(__func__);
  if (entry.must_fail()) return injected_failure();
  if (!current_context()) return without_context(entry);
  if (size == 0 || policy < 0 || policy > 2) return reject(entry, "a bad size or policy");
  *data = gpu().memory.allocate(size);
  return *data ? kSuccess : fail("EL0004: failed to allocate memory", kBadAlloc);
}

int aclrtFree(void* data) {
  const Entry entry(__func__);
  if (!current_context()) return without_context(entry);
  if (has_queued_work()) return reject(entry, "queued work may still use the memory");
  return gpu().memory.free(data) ? outcome(entry) : reject(entry, "it is not an allocation");
}

// It does not wait for any stream.
int aclrtMemcpy(void* to, size_t room, const void* from, size_t size, int kind) {
  const Entry entry(__func__);
  if (entry.must_fail()) return injected_failure();
  if (!current_context()) return without_context(entry);
  Memory& memory = gpu().memory;
  if (size > room || memory.holds(to, size) != (kind == kHostToDevice) ||
      memory.holds(from, size) != (kind == kDeviceToHost)) {
    return reject(entry, "the memory does not suit the size or the kind of copy");
  }
  memory.set_accessible(true);
  std::memcpy(to, from, size);
  memory.set_accessible(false);
  return kSuccess;
}

int aclrtMemsetAsync(void* data, size_t room, int32_t value, size_t size, void* handle) {
  const Entry entry(__func__);
  if (entry.must_fail()) return injected_failure();
  AclStream* stream = usable_stream(handle);
  if (!stream) return foreign_stream(entry);
  if (size > room || !gpu().memory.holds(data, size)) return reject(entry, "not device memory");
  stream->queue.push_back([=] { std::memset(data, value, size); });
  return kSuccess;
}

void* aclCreateTensorDesc(int type, int rank, const int64_t* dims, int format) {
  const Entry entry(__func__);
  auto* description = create<Description>(entry);
  if (!description) return nullptr;
  description->type = type;
  description->format = format;
  description->dims.assign(dims, dims + rank);
  return description;
}

void aclDestroyTensorDesc(const void* handle) { destroy<Description>(Entry(__func__), handle); }

void* aclCreateDataBuffer(void* data, size_t size) {
  const Entry entry(__func__);
  auto* buffer = create<Buffer>(entry);
  if (!buffer) return nullptr;
  buffer->data = data;
  buffer->size = size;
  return buffer;
}

int aclDestroyDataBuffer(const void* handle) { return destroy<Buffer>(Entry(__func__), handle); }

void* aclopCreateAttr() { return create<Attributes>(Entry(__func__)); }

void aclopDestroyAttr(const void* handle) { destroy<Attributes>(Entry(__func__), handle); }

int aclopSetAttrBool(void* handle, const char* name, uint8_t value) {
  return set_attribute(__func__, handle, name, value != 0);
}

int aclopSetAttrInt(void* handle, const char* name, int64_t value) {
  return set_attribute(__func__, handle, name, value);
}

int aclopSetAttrFloat(void* handle, const char* name, float value) {
  return set_attribute(__func__, handle, name, value);
}

int aclopSetAttrString(void* handle, const char* name, const char* value) {
  return set_attribute(__func__, handle, name, std::string(value));
}

int aclopSetAttrListInt(void* handle, const char* name, int count, const int64_t* values) {
  return set_attribute(__func__, handle, name, Dims(values, values + count));
}

}  // extern "C"

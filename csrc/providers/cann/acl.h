// The part of Ascend's ACL that the provider uses. It is declared here and loaded on first use, so
// that neither building the provider nor compiling a plan for it needs CANN.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace spokert::cann {

// The values are those of acl_base.h, acl_rt.h, acl_op.h and acl_op_compiler.h.
enum class Status : int { kSuccess = 0, kAlreadyInitialised = 100002 };
enum class DataType : int { kFloat = 0, kFloat16 = 1 };
enum class Format : int { kNchw = 0, kNd = 2 };
enum class Direction : int { kToDevice = 1, kToHost = 2 };
enum class Pages : int { kHugeFirst = 0 };
enum class Engine : int { kSystem = 0 };
enum class Origin : int { kBuiltIn = 0 };

struct Context;
struct Stream;
struct TensorDesc;
struct DataBuffer;
struct OpAttr;

struct Acl {
  // From libascendcl.
  Status (*aclInit)(const char* config_path);
  const char* (*aclGetRecentErrMsg)();
  Status (*aclrtGetDeviceCount)(uint32_t* count);
  Status (*aclrtCreateContext)(Context** context, int32_t device_id);
  Status (*aclrtDestroyContext)(Context* context);
  Status (*aclrtGetCurrentContext)(Context** context);
  Status (*aclrtSetCurrentContext)(Context* context);
  Status (*aclrtCreateStream)(Stream** stream);
  Status (*aclrtSynchronizeStream)(Stream* stream);
  Status (*aclrtDestroyStream)(Stream* stream);
  Status (*aclrtMalloc)(void** data, size_t size, Pages policy);
  Status (*aclrtFree)(void* data);
  Status (*aclrtMemcpy)(void* to, size_t room, const void* from, size_t size, Direction kind);
  Status (*aclrtMemsetAsync)(void* data, size_t room, int32_t byte, size_t size, Stream* stream);
  TensorDesc* (*aclCreateTensorDesc)(DataType type, int rank, const int64_t* shape, Format format);
  void (*aclDestroyTensorDesc)(const TensorDesc* description);
  DataBuffer* (*aclCreateDataBuffer)(void* data, size_t size);
  Status (*aclDestroyDataBuffer)(const DataBuffer* buffer);
  OpAttr* (*aclopCreateAttr)();
  void (*aclopDestroyAttr)(const OpAttr* attributes);
  Status (*aclopSetAttrBool)(OpAttr* attributes, const char* name, uint8_t value);
  Status (*aclopSetAttrInt)(OpAttr* attributes, const char* name, int64_t value);
  Status (*aclopSetAttrFloat)(OpAttr* attributes, const char* name, float value);
  Status (*aclopSetAttrString)(OpAttr* attributes, const char* name, const char* value);
  Status (*aclopSetAttrListInt)(OpAttr* attributes, const char* name, int count,
                                const int64_t* values);

  // From libacl_op_compiler.
  Status (*aclopCompileAndExecute)(const char* type, int input_count,
                                   const TensorDesc* const* input_descriptions,
                                   const DataBuffer* const* inputs, int output_count,
                                   const TensorDesc* const* output_descriptions,
                                   DataBuffer* const* outputs, const OpAttr* attributes,
                                   Engine engine, Origin origin, const char* path, Stream* stream);
};

// Loads and initialises ACL, once. Throws, saying what to install, if that fails.
const Acl& acl();

// Each throws if the call has failed, with ACL's own account of the cause.
void check(Status status, const std::string& call);
void check_created(const void* created, const char* call);

// Calls a function that returns a status, and throws if it fails.
#define SPK_ACL(function, ...) \
  ::spokert::cann::check(::spokert::cann::acl().function(__VA_ARGS__), #function)

}  // namespace spokert::cann

// What the doubles of libascendcl and libacl_op_compiler share. They use nothing of the provider's:
// the constants are those of Huawei's headers.
#pragma once

#include <cstdint>
#include <variant>

#include "../gpu.h"

namespace doubles::acl {

constexpr int kSuccess = 0, kInvalidParam = 100000, kUninitialized = 100001,
              kRepeatInitialize = 100002, kInvalidDevice = 107001, kContextNull = 107002,
              kStreamContext = 107003, kBadAlloc = 200000, kInternalError = 500000;
constexpr int kFloat = 0, kFloat16 = 1;
constexpr int kNchw = 0, kNd = 2;

using Dims = std::vector<int64_t>;

struct Context : Object {
  int streams = 0;
};

struct AclStream : Stream {
  Context* context;
};

struct Description : Object {
  int type, format;
  Dims dims;
};

struct Buffer : Object {
  void* data;
  size_t size;
};

struct Attributes : Object {
  std::map<std::string, std::variant<bool, int64_t, float, std::string, Dims>> values;
};

// Each sets the thread's recent error message, and returns an error code.
int injected_failure();
int reject(const Entry& entry, const std::string& problem, int code = kInvalidParam);

// Null unless the stream belongs to the thread's current context.
AclStream* usable_stream(const void* handle);

}  // namespace doubles::acl

// Compiles only if spokert's declarations of HIP agree with the installed header.
#include <hip/hip_runtime_api.h>

#include <type_traits>

#include "providers/rocm/hip.h"

using namespace spokert::rocm;

// A type as spokert declares it: handles are void*, and enumerations are integers.
template <typename T>
struct Plain {
  using Type = T;
};
template <typename T>
struct Plain<T*> {
  using Type = typename Plain<T>::Type*;
};
template <typename Result, typename... Parameters>
struct Plain<Result(Parameters...)> {
  using Type = typename Plain<Result>::Type(typename Plain<Parameters>::Type...);
};
#define DECLARED_AS(Theirs, Ours) \
  template <>                     \
  struct Plain<Theirs> {          \
    using Type = Ours;            \
  };
DECLARED_AS(hipError_t, Status)
DECLARED_AS(hipMemcpyKind, CopyKind)
DECLARED_AS(hipDeviceProp_t, Properties)
DECLARED_AS(hipStream_t, void*)
DECLARED_AS(hipEvent_t, void*)
DECLARED_AS(hipModule_t, void*)
DECLARED_AS(hipFunction_t, void*)

#define COMPARE(Result, function, ...) \
  static_assert(std::is_same_v<Plain<decltype(function)>::Type, Result(__VA_ARGS__)>, #function);
SPK_HIP_FUNCTIONS(COMPARE)

static_assert(kSuccess == hipSuccess && kNoDevice == hipErrorNoDevice);
static_assert(kStreamNonBlocking == hipStreamNonBlocking);
static_assert(kEventDisableTiming == hipEventDisableTiming);
static_assert(int{kHostToDevice} == hipMemcpyHostToDevice);
static_assert(int{kDeviceToHost} == hipMemcpyDeviceToHost);
static_assert(int{kDeviceToDevice} == hipMemcpyDeviceToDevice);
static_assert(sizeof(Properties) == sizeof(hipDeviceProp_t));
static_assert(offsetof(Properties, name) == offsetof(hipDeviceProp_t, name));
static_assert(offsetof(Properties, architecture) == offsetof(hipDeviceProp_t, gcnArchName));

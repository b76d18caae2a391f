// Makes the C table of a provider that is written as a C++ class.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "sdk/kernel.h"
#include "sdk/options.h"

namespace spokert {

// Whether a device has the calls of SpkStreamCalls.
template <typename Device, typename = void>
inline constexpr bool kSharesMemory = false;
template <typename Device>
inline constexpr bool kSharesMemory<Device, std::void_t<decltype(&Device::record)>> = true;

template <typename Device, typename = void>
inline constexpr bool kMayLimitMemory = false;
template <typename Device>
inline constexpr bool kMayLimitMemory<Device, std::void_t<decltype(&Device::limits_memory)>> = true;

template <typename Device, typename = void>
inline constexpr bool kHasContext = false;
template <typename Device>
inline constexpr bool kHasContext<Device, std::void_t<decltype(&Device::enter)>> = true;

template <typename Device, typename = void>
inline constexpr bool kHasThreads = false;
template <typename Device>
inline constexpr bool kHasThreads<Device, std::void_t<decltype(&Device::pool)>> = true;

// `Device` is constructed from Options, once for a session. The table points to this object, which
// is therefore static. The operators may be written for a `Base` that several providers share.
template <typename Device, typename Base = Device>
class ProviderTable {
 public:
  ProviderTable(const char* name, std::vector<std::string> options,
                std::vector<Operator<Base>> operators)
      : options_(std::move(options)), operators_(std::move(operators)) {
    table_.abi_version = SPK_PROVIDER_ABI_VERSION;
    table_.name = name;
    table_.state = this;
    table_.accepts = accepts;
    table_.open = open;
    table_.close = [](void* opened) { delete static_cast<Opened*>(opened); };
    table_.compile = compile;
    table_.run = run;
    table_.release = [](void*, void* kernel) { delete static_cast<Kernel*>(kernel); };
    table_.input_use = [](void*, void* kernel, size_t index) {
      return static_cast<Kernel*>(kernel)->use_of(index);
    };
    if constexpr (Device::kHasOwnMemory) add_memory_calls();
    if constexpr (kSharesMemory<Device>) add_stream_calls();
    if constexpr (kMayLimitMemory<Device>) {
      table_.limits_memory = [](void* opened) -> int { return device_of(opened).limits_memory(); };
    }
    if constexpr (kHasContext<Device>) table_.in_context = in_context;
    if constexpr (kHasThreads<Device>) table_.for_ranges = for_ranges;
  }
  ProviderTable(const ProviderTable&) = delete;
  ProviderTable& operator=(const ProviderTable&) = delete;

  const SpkProvider* get() const { return &table_; }

 private:
  struct Opened {
    const ProviderTable& provider;
    Device device;
  };

  static Device& device_of(void* opened) { return static_cast<Opened*>(opened)->device; }

  const Operator<Base>* find(const SpkNode& node) const {
    for (const Operator<Base>& candidate : operators_) {
      if (!candidate.signature.matches(node)) continue;
      if (!candidate.accepts || candidate.accepts(Node(node))) return &candidate;
    }
    return nullptr;
  }

  static int accepts(void* state, const SpkNode* node) {
    bool found = false;
    SpkError malformed;
    guarded(&malformed, [&] { found = static_cast<ProviderTable*>(state)->find(*node); });
    return found;
  }

  static SpkStatus open(void* state, const SpkOption* options, size_t count, void** opened,
                        SpkError* error) {
    return guarded(error, [&] {
      const auto& self = *static_cast<ProviderTable*>(state);
      *opened = new Opened{self, Device(Options(options, count, self.options_))};
    });
  }

  static SpkStatus compile(void* opened, const SpkNode* node, void** kernel, SpkError* error) {
    return guarded(error, [&] {
      auto& [provider, device] = *static_cast<Opened*>(opened);
      *kernel = new Kernel(provider.find(*node)->compile(device, Node(*node)));
    });
  }

  static SpkStatus run(void*, void* kernel, const SpkCall* call, SpkError* error) {
    return guarded(error, [&] { (*static_cast<Kernel*>(kernel))(Call(*call)); });
  }

  static SpkStatus in_context(void* opened, void (*body)(void*), void* argument, SpkError* error) {
    return guarded(error, [&] {
      const auto scope = device_of(opened).enter();
      body(argument);
    });
  }

  static void for_ranges(void* opened, int64_t count, int64_t cost, SpkRangeBody body,
                         void* argument) {
    device_of(opened).pool.for_ranges(
        count, cost, [=](int64_t begin, int64_t end) { body(argument, begin, end); });
  }

  void add_memory_calls() {
    table_.allocate = [](void* opened, size_t size, void** data, SpkError* error) {
      return guarded(error, [&] { *data = device_of(opened).allocate(size); });
    };
    table_.deallocate = [](void* opened, void* data) { device_of(opened).deallocate(data); };
    table_.upload = [](void* opened, void* to, const void* from, size_t size, SpkError* error) {
      return guarded(error, [&] { device_of(opened).upload(to, from, size); });
    };
    table_.download = [](void* opened, void* to, const void* from, size_t size, SpkError* error) {
      return guarded(error, [&] { device_of(opened).download(to, from, size); });
    };
  }

  void add_stream_calls() {
    streams_.describe = [](void* opened) { return device_of(opened).describe(); };
    streams_.copy = [](void* opened, void* to, const void* from, size_t size, SpkError* error) {
      return guarded(error, [&] { device_of(opened).copy(to, from, size); });
    };
    streams_.record = [](void* opened, void** event, SpkError* error) {
      return guarded(error, [&] { *event = device_of(opened).record(); });
    };
    streams_.destroy_event = [](void* opened, void* event) {
      device_of(opened).destroy_event(event);
    };
    streams_.order = [](void* opened, void* event, void* stream, SpkError* error) {
      return guarded(error, [&] { device_of(opened).order(event, stream); });
    };
    streams_.wait = [](void* opened, void* event, SpkError* error) {
      return guarded(error, [&] { device_of(opened).wait(event); });
    };
    streams_.synchronize = [](void* opened, SpkError* error) {
      return guarded(error, [&] { device_of(opened).synchronize(); });
    };
    table_.streams = &streams_;
  }

  std::vector<std::string> options_;
  std::vector<Operator<Base>> operators_;
  SpkStreamCalls streams_{};
  SpkProvider table_{};
};

}  // namespace spokert

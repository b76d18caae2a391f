// The one way to compute elementwise. An operator brings only a loop over dense arrays, for a few
// types; broadcasting, the other types and threads are the map's business.
#pragma once

#include <array>
#include <type_traits>
#include <utility>

#include "ops/broadcast.h"
#include "providers/cpu/convert.h"
#include "providers/cpu/device.h"

namespace spokert::cpu {

// Those that a loop does not read are absent.
using MapOperands = std::array<SpkTensor, ops::BroadcastAxes::kMaxOperands>;

struct MapLoop {
  void (*run)(const void* const* inputs, void* output, int64_t count);
  size_t arity;
  SpkDtype inputs[ops::BroadcastAxes::kMaxOperands], output;
  int64_t cost;  // for one element, as ThreadPool counts it
};

// Applies the loop to operands of any dtype, each of which must broadcast to `shape`. The result
// may overwrite an operand that has its dtype and shape.
void map_into(ThreadPool& pool, const MapLoop& loop, const MapOperands& operands,
              const Shape& shape, SpkDtype dtype, void* result);

// Likewise into the call's first output. Throws if the operands do not broadcast.
void map_to_output(ThreadPool& pool, const MapLoop& loop, const MapOperands& operands,
                   const Call& call, SpkDtype dtype);

// Applies the loop to the node's inputs, followed by as many of `parameters` as it takes.
Kernel map_kernel(Device& device, const Node& node, const MapLoop& loop,
                  std::array<float, 2> parameters = {});

template <typename T>
SpkTensor scalar_view(const T& value) {
  return {kDtypeOf<T>, 0, nullptr, &value};
}

constexpr int64_t kCostOfArithmetic = 2, kCostOfLibraryCall = 32;

template <const auto& kFunction, typename Output, typename... Inputs, size_t... kIndex>
void run_map_loop(const void* const* inputs, Output* y, int64_t count,
                  std::index_sequence<kIndex...>) {
  const void* const x[] = {inputs[kIndex]...};
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) {
    y[i] = static_cast<Output>(kFunction(static_cast<const Inputs*>(x[kIndex])[i]...));
  }
}

// The loop of a function of single numbers, for these types of argument.
template <const auto& kFunction, typename... Inputs>
constexpr MapLoop loop_over(int64_t cost = kCostOfArithmetic) {
  using Result = decltype(kFunction(Inputs{}...));
  using Output = std::conditional_t<std::is_same_v<Result, bool>, Bool, Result>;
  const auto run = [](const void* const* inputs, void* output, int64_t count) {
    run_map_loop<kFunction, Output, Inputs...>(inputs, static_cast<Output*>(output), count,
                                               std::index_sequence_for<Inputs...>());
  };
  return {run, sizeof...(Inputs), {kDtypeOf<Inputs>...}, kDtypeOf<Output>, cost};
}

template <const auto& kFunction, typename T>
constexpr MapLoop uniform_loop(int64_t cost) {
  if constexpr (std::is_invocable_v<decltype(kFunction), T>) {
    return loop_over<kFunction, T>(cost);
  } else if constexpr (std::is_invocable_v<decltype(kFunction), T, T>) {
    return loop_over<kFunction, T, T>(cost);
  } else {
    return loop_over<kFunction, T, T, T>(cost);
  }
}

// The loop whose arguments all have the `working_type` of the node's first input, among Types.
template <const auto& kFunction, int64_t kCost, typename... Types>
MapLoop loop_for(const Node& node) {
  static constexpr MapLoop kLoops[] = {uniform_loop<kFunction, Types>(kCost)...};
  return kLoops[working_type(node.input(0).dtype, {kDtypeOf<Types>...})];
}

using LoopChooser = MapLoop (*)(const Node& node);

// For a function that depends on the sign of an integer, or on its order.
template <const auto& kFunction>
constexpr LoopChooser kOnNumbers =
    loop_for<kFunction, kCostOfArithmetic, int32_t, int64_t, uint64_t, float, double>;
// For one that gives the same bits for a uint64 as for the int64 with its bits.
template <const auto& kFunction>
constexpr LoopChooser kOnWrappingNumbers =
    loop_for<kFunction, kCostOfArithmetic, float, double, int32_t, int64_t>;
template <const auto& kFunction, int64_t kCost = kCostOfLibraryCall>
constexpr LoopChooser kOnReals = loop_for<kFunction, kCost, float, double>;
template <const auto& kFunction>
constexpr LoopChooser kInDouble = loop_for<kFunction, kCostOfLibraryCall, double>;

// Compiles a node that has no attributes.
template <LoopChooser kChoose>
Kernel mapped(Device& device, const Node& node) {
  return map_kernel(device, node, kChoose(node));
}

}  // namespace spokert::cpu

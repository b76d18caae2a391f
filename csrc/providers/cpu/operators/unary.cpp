// Mathematical functions of one number.
#include "providers/cpu/map.h"
#include "providers/cpu/scalar.h"

namespace spokert::cpu {
namespace {

constexpr auto kAcos = [](auto x) { return std::acos(x); };
constexpr auto kAcosh = [](auto x) { return std::acosh(x); };
constexpr auto kAsin = [](auto x) { return std::asin(x); };
constexpr auto kAsinh = [](auto x) { return std::asinh(x); };
constexpr auto kAtan = [](auto x) { return std::atan(x); };
constexpr auto kAtanh = [](auto x) { return std::atanh(x); };
constexpr auto kCos = [](auto x) { return std::cos(x); };
constexpr auto kCosh = [](auto x) { return std::cosh(x); };
constexpr auto kExpm1 = [](auto x) { return std::expm1(x); };
constexpr auto kLog = [](auto x) { return std::log(x); };
constexpr auto kLog1p = [](auto x) { return std::log1p(x); };
constexpr auto kReciprocal = [](auto x) { return 1 / x; };
constexpr auto kSin = [](auto x) { return std::sin(x); };
constexpr auto kSinh = [](auto x) { return std::sinh(x); };
constexpr auto kSqrt = [](auto x) { return std::sqrt(x); };
constexpr auto kTan = [](auto x) { return std::tan(x); };

constexpr auto kFloor = [](auto x) { return kRound(x) > x ? kRound(x) - 1 : kRound(x); };
constexpr auto kCeil = [](auto x) { return -kFloor(-x); };
constexpr auto kSign = [](auto x) -> decltype(x) {
  return is_nan(x) ? x : (x > 0) - is_negative(x);
};

template <const auto& kFunction>
constexpr auto kCheap = mapped<kOnReals<kFunction, kCostOfArithmetic>>;

}  // namespace

Operators unary_operators() {
  return {
      {{"Abs", 6, 13, "T -> T", kNumbers}, mapped<kOnNumbers<kAbsolute>>},
      {{"Acos", 7, 22, "T -> T", kFloats}, mapped<kOnReals<kAcos>>},
      {{"Acosh", 9, 22, "T -> T", kFloats}, mapped<kOnReals<kAcosh>>},
      {{"Asin", 7, 22, "T -> T", kFloats}, mapped<kOnReals<kAsin>>},
      {{"Asinh", 9, 22, "T -> T", kFloats}, mapped<kOnReals<kAsinh>>},
      {{"Atan", 7, 22, "T -> T", kFloats}, mapped<kOnReals<kAtan>>},
      {{"Atanh", 9, 22, "T -> T", kFloats}, mapped<kOnReals<kAtanh>>},
      {{"Ceil", 6, 13, "T -> T", kFloats}, kCheap<kCeil>},
      {{"Cos", 7, 22, "T -> T", kFloat64}, mapped<kInDouble<kCos>>},
      {{"Cosh", 9, 22, "T -> T", kFloats}, mapped<kOnReals<kCosh>>},
      {{"Expm1", 29, 29, "T -> T", kFloats}, mapped<kOnReals<kExpm1>>},
      {{"Floor", 6, 13, "T -> T", kFloats}, kCheap<kFloor>},
      {{"Log", 6, 13, "T -> T", kFloats}, mapped<kOnReals<kLog>>},
      {{"Log1p", 29, 29, "T -> T", kFloats}, mapped<kOnReals<kLog1p>>},
      {{"Neg", 6, 13, "T -> T", kFloats | kSigned}, mapped<kOnWrappingNumbers<kNegate>>},
      {{"Reciprocal", 6, 13, "T -> T", kFloats}, kCheap<kReciprocal>},
      {{"Round", 11, 22, "T -> T", kFloats}, kCheap<kRound>},
      {{"Sign", 9, 13, "T -> T", kNumbers}, mapped<kOnNumbers<kSign>>},
      {{"Sin", 7, 22, "T -> T", kFloat64}, mapped<kInDouble<kSin>>},
      {{"Sinh", 9, 22, "T -> T", kFloats}, mapped<kOnReals<kSinh>>},
      {{"Sqrt", 6, 13, "T -> T", kFloats}, kCheap<kSqrt>},
      {{"Tan", 7, 22, "T -> T", kFloats}, mapped<kOnReals<kTan>>},
  };
}

}  // namespace spokert::cpu

// Between wider numbers and the bits of a float16. These functions can be vectorised.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace spokert {

template <typename To, typename From>
To bits_as(From x) {
  To y;
  std::memcpy(&y, &x, sizeof y);
  return y;
}

namespace half {

// Bit patterns of float32 numbers. Its mantissa has 13 bits more than float16's.
constexpr int kExtraBits = 13;
constexpr int32_t kInfinity = 0x7f800000, kRebias = (127 - 15) << 23;
constexpr int32_t kSmallestNormalHalf = kRebias + (1 << 23), kBeyondHalf = kRebias + (31 << 23);

}  // namespace half

inline float widen_half(uint32_t bits) {
  using namespace half;
  const int32_t size = static_cast<int32_t>(bits & 0x7fff);
  const int32_t normal = (size << kExtraBits) + kRebias;
  const int32_t subnormal = bits_as<int32_t>(static_cast<float>(size) * 0x1p-24f);
  const int32_t finite = normal < kSmallestNormalHalf ? subnormal : normal;
  const int32_t magnitude = normal >= kBeyondHalf ? normal | kInfinity : finite;
  return bits_as<float>(magnitude | (bits & 0x8000) << 16);
}

inline uint16_t narrow_to_half(float x) {
  using namespace half;
  // Not by fabs, which a compiler drops after a square, though that may be a negative NaN.
  const int32_t size = bits_as<int32_t>(x) & INT32_MAX;
  // The last bit of 0.5 is worth as much as a subnormal float16's, so the addition does the
  // rounding.
  const int32_t subnormal = bits_as<int32_t>(bits_as<float>(size) + 0.5f) - bits_as<int32_t>(0.5f);
  const int32_t normal = (size - kRebias + 0xfff + (size >> kExtraBits & 1)) >> kExtraBits;
  const int32_t finite = size < kSmallestNormalHalf ? subnormal : normal;
  const int32_t magnitude = size > kInfinity ? 0x7e00 : size >= kBeyondHalf ? 0x7c00 : finite;
  return static_cast<uint16_t>(magnitude | (bits_as<uint32_t>(x) >> 16 & 0x8000));
}

// Rounding to float32 first could make a tie where there was none, unless it rounds to odd.
inline uint16_t narrow_double_to_half(double x) {
  const auto nearest = static_cast<float>(x);
  const uint32_t truncated = bits_as<uint32_t>(nearest) - (std::fabs(nearest) > std::fabs(x));
  return narrow_to_half(bits_as<float>(truncated | (nearest != x)));
}

}  // namespace spokert

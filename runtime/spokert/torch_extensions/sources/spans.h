// What the CPU pass and the CUDA kernels share. Nothing here depends on PyTorch.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#ifdef __CUDACC__
#define SPOKERT_HOST_DEVICE __host__ __device__
#else
#define SPOKERT_HOST_DEVICE
#endif

namespace spokert {

// A dense tensor's memory. Unscaling counts elements. Zeroing counts bytes, and has no source.
struct Span {
  const uint16_t* source;
  void* target;
  int64_t count;
};
using Spans = std::vector<Span>;

template <typename To, typename From>
SPOKERT_HOST_DEVICE To reinterpret_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Selects by masks, so that a loop over it vectorises on any processor.
SPOKERT_HOST_DEVICE inline float widen(uint32_t half) {
  constexpr uint32_t kRebias = (127 - 15) << 23;
  const int32_t magnitude = half & 0x7fff;
  const uint32_t is_tiny = -uint32_t{magnitude < 0x400}, is_huge = -uint32_t{magnitude >= 0x7c00};
  const uint32_t normal = (magnitude << 13) + kRebias + (kRebias & is_huge);
  const uint32_t tiny = reinterpret_bits<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  return reinterpret_bits<float>((half & 0x8000) << 16 | (tiny & is_tiny) | (normal & ~is_tiny));
}

// Does every step-th element of [begin, end), and says whether any result is inf or NaN.
SPOKERT_HOST_DEVICE inline bool unscale_elements(const Span& span, float scale, int64_t begin,
                                                 int64_t end, int step) {
  constexpr uint32_t kExponent = 0x7f800000;
  const uint16_t* source = span.source;
  float* target = static_cast<float*>(span.target);
  int found = 0;
  for (int64_t i = begin; i < end; i += step) {
    const float value = widen(source[i]) / scale;
    target[i] = value;
    found |= (reinterpret_bits<uint32_t>(value) & kExponent) == kExponent;
  }
  return found;
}

}  // namespace spokert

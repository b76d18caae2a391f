// Random numbers. Each is a hash of the seed and of its place in the node's stream, so the threads
// make no difference to it. The stream goes on from one run to the next.
#include <atomic>
#include <cmath>
#include <memory>
#include <random>

#include "common/half.h"
#include "providers/cpu/map.h"

namespace spokert::cpu {
namespace {

// SplitMix64, by Steele, Lea and Flood.
uint64_t hash(uint64_t seed, uint64_t place) {
  uint64_t z = seed + (place + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

// In [0, 1), from the highest bits.
double fraction(uint64_t bits, int digits) {
  return static_cast<double>(bits >> (64 - digits)) / static_cast<double>(uint64_t{1} << digits);
}

struct Distribution {
  double (*standard)(uint64_t bits, int digits);
  double offset, scale;
};

// By Box and Muller's method.
double standard_normal(uint64_t bits, int) {
  const double radius = std::sqrt(-2 * std::log(1 - fraction(bits, 32)));
  return radius * std::cos(static_cast<float>(2 * M_PI * fraction(bits << 32, 32)));
}

Distribution normal(const Node& node) {
  return {standard_normal, node.real("mean", 0), node.real("scale", 1)};
}

Distribution uniform(const Node& node) {
  const double low = node.real("low", 0);
  return {fraction, low, node.real("high", 1) - low};
}

uint64_t seed_of(const Node& node) {
  if (node.attribute("seed")) return hash(bits_as<uint32_t>(node.real("seed", 0)), 0);
  std::random_device entropy;
  return uint64_t{entropy()} << 32 | entropy();
}

// A fraction with more digits than its type has could round up to 1.
int digits_of(SpkDtype dtype) { return dtype == SPK_FLOAT16 ? 11 : dtype == SPK_FLOAT32 ? 24 : 53; }

Kernel draw(Device& device, const Node& node, const Distribution& from,
            std::optional<Shape> fixed) {
  return [&device, from, fixed, seed = seed_of(node), dtype = node.output(0).dtype,
          drawn = std::make_shared<std::atomic<uint64_t>>(0)](const Call& call) {
    const Shape shape = fixed ? *fixed : call.shape(0);
    write_output(call, shape, dtype, SPK_FLOAT64, [&](void* y) {
      const int64_t count = element_count(shape);
      const uint64_t first = drawn->fetch_add(count);
      device.pool.for_ranges(count, kCostOfLibraryCall, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const double standard = from.standard(hash(seed, first + i), digits_of(dtype));
          static_cast<double*>(y)[i] = from.offset + from.scale * standard;
        }
      });
    });
  };
}

template <Distribution (*kRead)(const Node&)>
Kernel of_shape(Device& device, const Node& node) {
  const std::optional<Shape> shape = node.integers("shape");
  if (!shape) refuse("the attribute 'shape' is missing");
  return draw(device, node, kRead(node), shape);
}

template <Distribution (*kRead)(const Node&)>
Kernel like_input(Device& device, const Node& node) {
  return draw(device, node, kRead(node), std::nullopt).using_input(0, SPK_USE_SHAPE);
}

}  // namespace

Operators random_operators() {
  return {
      {{"RandomNormal", 1, 22, "-> T", kFloats}, of_shape<normal>},
      {{"RandomNormalLike", 1, 22, "* -> T", kFloats}, like_input<normal>},
      {{"RandomUniform", 1, 22, "-> T", kFloats}, of_shape<uniform>},
      {{"RandomUniformLike", 1, 22, "* -> T", kFloats}, like_input<uniform>},
  };
}

}  // namespace spokert::cpu

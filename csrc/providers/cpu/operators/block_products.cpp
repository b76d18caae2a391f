// MatMulNBits: a product with weights that are quantised in blocks. They stay packed. A few rows
// multiply the codes directly, and for more, each thread dequantises a few columns at a time.
#include <algorithm>
#include <memory>

#include "common/arithmetic.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/gemm.h"

namespace spokert::cpu {
namespace {

enum Input { kA, kCodes, kScales, kZeroPoints, kGroups, kBias };

// Up to this many rows, dequantising the weights takes longer than it saves.
constexpr int64_t kFewRows = 3;
constexpr int64_t kDequantizedColumns = 64;

struct Layout {
  explicit Layout(const Node& node)
      : depth(node.integer("K")),
        columns(node.integer("N")),
        bits(node.integer("bits")),
        block_size(node.integer("block_size")),
        may_round(node.flag("may_round")) {
    if (bits != 2 && bits != 4 && bits != 8) refuse("bits must be 2, 4 or 8, not ", bits);
    if (block_size < 16 || block_size % 16 != 0) {
      refuse("block_size must be a multiple of 16, not ", block_size);
    }
    if (element_count({depth, columns, block_size}) == 0) refuse("K and N must be positive");
    blocks = divide_up(depth, block_size);
  }

  int64_t padded_depth() const { return blocks * block_size; }
  int64_t words() const { return padded_depth() / 16 * bits / 2; }
  int64_t zero_point_bytes() const { return divide_up(blocks * bits, 8); }

  int64_t depth, columns, bits, block_size, blocks;
  bool may_round;  // whether the model allows A to be rounded to integers
};

void require_count(const SpkTensor& tensor, const char* name, int64_t count) {
  if (tensor.dtype != SPK_ABSENT && element_count(shape_of(tensor)) != count) {
    refuse(name, " has shape ", shape_of(tensor), ", but must have ", count, " elements");
  }
}

void check_inputs(const Call& call, const Layout& b) {
  const Shape a = call.shape(kA);
  if (a.empty() || a.back() != b.depth) refuse("A has shape ", a, ", but K is ", b.depth);
  require_count(call.tensor(kBias), "bias", b.columns);
  if (!call.has_input(kGroups)) return;
  // It may cover the padding of the last block too.
  if (element_count(call.shape(kGroups)) != b.padded_depth()) {
    require_count(call.tensor(kGroups), "g_idx", b.depth);
  }
  const int32_t* groups = call.input<int32_t>(kGroups);
  for (int64_t k = 0; k < b.depth; ++k) {
    if (groups[k] < 0 || groups[k] >= b.blocks) {
      refuse("g_idx names block ", groups[k], ", but there are ", b.blocks);
    }
  }
}

// The weights in the panels that simd::CodePanel describes.
class Weights {
 public:
  Weights(Device& device, const Layout& b, const SpkTensor& codes, const SpkTensor& scales,
          const SpkTensor& zeros, const Allocate& allocate)
      : b_(b), width_(device.simd.panel_width) {
    const bool packs_zeros = zeros.dtype == SPK_UINT8;
    require_count(codes, "B", b.columns * b.words() * 4);
    require_count(scales, "scales", b.columns * b.blocks);
    require_count(zeros, "zero_points",
                  b.columns * (packs_zeros ? b.zero_point_bytes() : b.blocks));
    words_ = reinterpret_cast<uint32_t*>(allocate({panel_count(), b.words(), width_}));
    scales_ = allocate({panel_count(), b.blocks, width_});
    if (zeros.data) zeros_ = allocate({panel_count(), b.blocks, width_});
    device.pool.for_ranges(panel_count(), b.words() * width_, [&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel) {
        pack(codes, b.words(), panel, reinterpret_cast<float*>(words_));
        pack(scales, b.blocks, panel, scales_);
        if (zeros_) packs_zeros ? unpack_zeros(zeros, panel) : pack(zeros, b.blocks, panel, zeros_);
      }
    });
  }

  int64_t panel_count() const { return divide_up(b_.columns, width_); }

  simd::CodePanel panel(int64_t index) const {
    const int64_t first = index * b_.blocks * width_;
    return {words_ + index * b_.words() * width_,
            scales_ + first,
            zeros_ ? zeros_ + first : nullptr,
            b_.bits,
            b_.block_size,
            b_.blocks};
  }

  // For weights whose row k belongs to block groups[k].
  void dequantize_reordered(int64_t index, const int32_t* groups, float* y) const {
    const simd::CodePanel from = panel(index);
    for (int64_t k = 0; k < b_.depth; ++k) {
      const uint32_t* words = from.words + k * b_.bits / 32 * width_;
      for (int64_t n = 0, at = groups[k] * width_; n < width_; ++n, ++at) {
        const float code = words[n] >> k * b_.bits % 32 & ((1 << b_.bits) - 1);
        *y++ = (code - (zeros_ ? from.zeros[at] : 1 << (b_.bits - 1))) * from.scales[at];
      }
    }
  }

 private:
  // Moves elements of four bytes, whatever they hold.
  void pack(const SpkTensor& from, int64_t depth, int64_t panel, float* to) const {
    pack_panel({static_cast<const float*>(from.data), 1, depth, b_.columns, true}, panel * width_,
               width_, to + panel * depth * width_);
  }

  void unpack_zeros(const SpkTensor& from, int64_t panel) const {
    for (int64_t n = 0; n < width_; ++n) {
      const int64_t column = std::min(panel * width_ + n, b_.columns - 1);
      const auto* bytes = static_cast<const uint8_t*>(from.data) + column * b_.zero_point_bytes();
      for (int64_t block = 0, bit = 0; block < b_.blocks; ++block, bit += b_.bits) {
        zeros_[(panel * b_.blocks + block) * width_ + n] =
            bytes[bit / 8] >> bit % 8 & ((1 << b_.bits) - 1);
      }
    }
  }

  Layout b_;
  int64_t width_;
  uint32_t* words_;
  float *scales_, *zeros_ = nullptr;
};

void multiply_few_rows(Device& device, const Call& call, const Layout& b, const Weights& weights,
                       int64_t rows, float* y) {
  constexpr int64_t kWidestPanel = 64;
  const int64_t depth = b.padded_depth(), width = device.simd.panel_width;
  const bool rounds = b.may_round && b.bits == 4 && device.simd.multiply_rounded;
  float* x = call.scratch<float>({rows * (depth + b.blocks) + depth});
  float *sums = x + rows * depth, *padded = sums + rows * b.blocks;
  for (int64_t row = 0; row < rows; ++row) {
    std::fill(std::copy_n(call.input<float>(kA) + row * b.depth, b.depth, padded), padded + depth,
              0.0f);
    if (rounds) {
      device.simd.round_for_codes(padded, b.block_size, b.blocks, x + row * depth);
    } else {
      device.simd.prepare_for_codes(padded, b.bits, b.block_size, b.blocks, x + row * depth,
                                    sums + row * b.blocks);
    }
  }
  device.pool.for_ranges(
      weights.panel_count(), rows * depth * width / 2, [&](int64_t begin, int64_t end) {
        float results[kWidestPanel];
        for (int64_t panel = begin; panel < end; ++panel) {
          const int64_t first = panel * width;
          for (int64_t row = 0; row < rows; ++row) {
            if (rounds) {
              device.simd.multiply_rounded(weights.panel(panel), x + row * depth, results);
            } else {
              device.simd.multiply_codes(weights.panel(panel), x + row * depth,
                                         sums + row * b.blocks, results);
            }
            std::copy_n(results, std::min(width, b.columns - first), y + row * b.columns + first);
          }
        }
      });
  finish_rows(device, {call.input<float>(kBias), nullptr, {}}, rows, b.columns, y);
}

void multiply_many_rows(Device& device, const Call& call, const Layout& b, const Weights& weights,
                        int64_t rows, float* y) {
  const simd::Epilogue add_bias{call.input<float>(kBias), nullptr, {}};
  const int64_t width = device.simd.panel_width, panels = kDequantizedColumns / width;
  const auto run = [&](int64_t begin, int64_t end) {
    // The padding at the end of each panel is overwritten by the next one.
    const std::unique_ptr<float[]> floats(new float[(panels * b.depth + b.block_size + 1) * width]);
    float* aligned = floats.get() + -reinterpret_cast<uintptr_t>(floats.get()) / 4 % width;
    for (int64_t group = begin; group < end; ++group) {
      const int64_t first = group * kDequantizedColumns;
      const int64_t count = std::min(kDequantizedColumns, b.columns - first);
      for (int64_t done = 0; done < count; done += width) {
        const int64_t index = (first + done) / width, used = panel_width(device, count, done);
        float* panel = aligned + done * b.depth;
        if (const int32_t* groups = call.input<int32_t>(kGroups)) {
          weights.dequantize_reordered(index, groups, panel);
        } else {
          device.simd.dequantize_codes(weights.panel(index), panel);
        }
        for (int64_t k = 1; used < width && k < b.depth; ++k) {
          std::copy_n(panel + k * width, used, panel + k * used);
        }
      }
      multiply(device, {1,
                        rows,
                        dense_rows(call.input<float>(kA), b.depth, 0),
                        {{0, b.depth}},
                        {aligned, b.depth, count, 0},
                        y + first,
                        b.columns,
                        0,
                        advanced(add_bias, first, 0)});
    }
  };
  device.pool.for_ranges(divide_up(b.columns, kDequantizedColumns), rows * b.depth * width, run);
}

void multiply_by_weights(Device& device, const Call& call, const Layout& b,
                         const Weights& weights) {
  check_inputs(call, b);
  Shape shape = call.shape(kA);
  shape.back() = b.columns;
  float* y = call.output<float>(0, shape);
  if (!y) return;
  const int64_t rows = element_count(shape) / b.columns;
  const bool is_few = rows <= kFewRows && !call.has_input(kGroups);
  (is_few ? multiply_few_rows : multiply_many_rows)(device, call, b, weights, rows, y);
}

Kernel block_product(Device& device, const Node& node) {
  const Layout b(node);
  const SpkTensor &codes = node.input(kCodes), &scales = node.input(kScales),
                  &zeros = node.input(kZeroPoints);
  if (!codes.data || !scales.data || (node.has_input(kZeroPoints) && !zeros.data)) {
    return [&device, b](const Call& call) {
      const Weights weights(device, b, call.tensor(kCodes), call.tensor(kScales),
                            call.tensor(kZeroPoints),
                            [&](const Shape& shape) { return call.scratch<float>(shape); });
      multiply_by_weights(device, call, b, weights);
    };
  }
  const Weights weights(device, b, codes, scales, zeros, [&](const Shape& shape) {
    return device.weights.allocate(element_count(shape));
  });
  return Kernel([&device, b, weights](const Call& call) {
           multiply_by_weights(device, call, b, weights);
         })
      .using_input(kCodes, SPK_USE_SHAPE)
      .using_input(kScales, SPK_USE_SHAPE)
      .using_input(kZeroPoints, SPK_USE_SHAPE);
}

bool has_known_types(const Node& node) {
  const SpkDtype zeros = node.input(kZeroPoints).dtype;
  return (zeros == SPK_ABSENT || zeros == SPK_UINT8 || zeros == SPK_FLOAT32) &&
         node.input(kGroups).dtype != SPK_INT64;
}

}  // namespace

Operators block_products_operators() {
  return {
      {{"spokert.MatMulNBits", 1, 1, "f T f n? i? f? -> f", dtype_set(SPK_UINT8)},
       block_product,
       has_known_types},
  };
}

}  // namespace spokert::cpu

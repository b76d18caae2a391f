// Cuts integer products into blocks that suit the caches and the threads.
#include "providers/cpu/integer/product.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "common/arithmetic.h"

namespace spokert::cpu {
namespace {

using simd::IntegerBlock;
using simd::kMostIntegerRows;

// A band of rows should fit in the first cache beside a panel, or else at least in the second.
constexpr int64_t kBandBytes = 24 << 10, kFewestRows = 48, kRowMultiple = 6;
constexpr int64_t kGatheredBytesPerThread = 128 << 10;
constexpr int64_t kPanelsAtOnce = 4;

template <typename T>
const T* advanced(const T* pointer, int64_t offset) {
  return pointer ? pointer + offset : nullptr;
}

// A window's spans are often so short that calling memcpy costs more than the copy.
void copy_span(const uint8_t* from, int64_t length, uint8_t* to) {
  constexpr int64_t kPiece = 16, kLongest = 8 * kPiece;
  if (length < kPiece || length > kLongest) return void(std::memcpy(to, from, length));
  for (int64_t i = 0; i < length - kPiece; i += kPiece) std::memcpy(to + i, from + i, kPiece);
  std::memcpy(to + length - kPiece, from + length - kPiece, kPiece);
}

// The rows of one A go through in passes. A pass first makes each of its rows contiguous.
class Passes {
 public:
  Passes(Device& device, const Call& call, const IntegerProducts& products)
      : device_(device),
        all_(products),
        row_bytes_(products.b.steps * simd::kStep),
        gathers_(products.spans.size() != 1 || products.spans[0].length != row_bytes_) {
    const int64_t bytes = std::max<int64_t>(row_bytes_, 1);
    const int64_t most = std::clamp(kBandBytes / bytes, kFewestRows, kMostIntegerRows);
    const int64_t bands = std::max(all_.rows / most, divide_up(all_.rows, kMostIntegerRows));
    band_ = round_up(divide_up(all_.rows, bands), kRowMultiple);
    const int64_t each = divide_up(kGatheredBytesPerThread, band_ * bytes) * band_;
    rows_ = gathers_ ? std::min(all_.rows, each * device.pool.size()) : all_.rows;
    starts_ = call.scratch<const uint8_t*>({rows_});
    if (gathers_) gathered_ = call.scratch<uint8_t>({rows_, bytes});
    if (all_.result.weight_zeros) row_sums_ = call.scratch<int32_t>({rows_});
  }

  void run(int64_t matrix) const {
    const int64_t columns = kPanelsAtOnce * device_.integers.panel_width;
    const int64_t across = divide_up(all_.b.columns, columns);
    for (int64_t first = 0; first < all_.rows; first += rows_) {
      const int64_t count = std::min(rows_, all_.rows - first);
      const int64_t cost = gathers_ || row_sums_ ? row_bytes_ : 1;
      device_.pool.for_ranges(count, cost, [&](int64_t begin, int64_t end) {
        all_.find_rows(matrix, first + begin, end - begin, starts_ + begin);
        if (gathers_ || row_sums_) prepare_rows(begin, end);
      });
      const auto multiply_blocks = [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t row = i / across * band_, column = i % across * columns;
          multiply_block(matrix, first, row, std::min(band_, count - row), column,
                         std::min(columns, all_.b.columns - column));
        }
      };
      device_.pool.for_ranges(divide_up(count, band_) * across, band_ * columns * all_.b.steps / 4,
                              multiply_blocks);
    }
  }

 private:
  void prepare_rows(int64_t begin, int64_t end) const {
    for (int64_t row = begin; row < end; ++row) {
      if (gathers_) {
        uint8_t* to = gathered_ + row * row_bytes_;
        if (row_bytes_) std::memset(to + row_bytes_ - simd::kStep, 0, simd::kStep);
        for (const auto [offset, length] : all_.spans) {
          copy_span(starts_[row] + offset, length, to);
          to += length;
        }
        starts_[row] = to - all_.b.depth;
      }
      if (!row_sums_) continue;
      const auto* as_signed = reinterpret_cast<const int8_t*>(starts_[row]);
      row_sums_[row] = device_.integers.takes_signed
                           ? std::accumulate(as_signed, as_signed + all_.b.depth, 0u)
                           : std::accumulate(starts_[row], starts_[row] + all_.b.depth, 0u);
    }
  }

  // `row` counts from the pass's first.
  void multiply_block(int64_t matrix, int64_t first, int64_t row, int64_t rows, int64_t column,
                      int64_t columns) const {
    const IntegerWeights& b = all_.b;
    const int64_t padded = matrix * b.padded_columns + column, stride = b.count * b.columns;
    const int64_t corner = (first + row) * stride + matrix * b.columns + column;
    IntegerBlock block = all_.result;
    block.rows = starts_ + row;
    block.row_count = rows;
    block.steps = b.steps;
    block.panels = &b.panels[padded / device_.integers.panel_width];
    block.columns = columns;
    block.offsets += padded;
    block.weight_zeros = advanced(block.weight_zeros, padded);
    block.row_sums = advanced(row_sums_, row);
    block.scales = advanced(block.scales, padded);
    block.bias = advanced(block.bias, padded);
    block.residual = advanced(block.residual, corner);
    block.y = static_cast<char*>(block.y) + corner * (block.output == IntegerBlock::kBytes ? 1 : 4);
    block.y_stride = stride;
    device_.integers.multiply(block);
    const Activation::Kind kind = block.activation.kind;
    for (int64_t i = 0; kind != Activation::kNone && kind != Activation::kClip && i < rows; ++i) {
      float* y = static_cast<float*>(block.y) + i * stride;
      device_.simd.activate(block.activation, y, columns, y);
    }
  }

  Device& device_;
  const IntegerProducts& all_;
  const int64_t row_bytes_;
  const bool gathers_;
  int64_t band_, rows_;
  const uint8_t** starts_;
  uint8_t* gathered_ = nullptr;
  int32_t* row_sums_ = nullptr;
};

}  // namespace

void multiply(Device& device, const Call& call, const IntegerProducts& products) {
  const Passes passes(device, call, products);
  for (int64_t matrix = 0; matrix < products.b.count; ++matrix) passes.run(matrix);
}

}  // namespace spokert::cpu

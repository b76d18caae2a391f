// Cuts products into blocks that suit the caches and the threads.
#include "providers/cpu/gemm.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "providers/cpu/epilogue.h"

namespace spokert::cpu {
namespace {

// A tile's rows of A fit in the first cache. The second holds a block of B, and the next one.
constexpr int64_t kMostDepth = 512, kBlockFloats = 24 * 1024;
constexpr int64_t kMostRows = 120, kFewestRows = 48, kRowMultiple = 6;
constexpr int64_t kBlocksPerThread = 8;
// A single row is multiplied by several panels at once.
constexpr int64_t kSingleRowColumns = 64;

// The spans, cut and grouped into slices of about equal depth. There is always one.
struct Slices {
  struct Slice {
    size_t first_span;
    int64_t span_count, first_k, depth;
  };

  Slices(const std::vector<simd::Span>& whole, int64_t most_depth) : most(most_depth), slices(1) {
    for (simd::Span span : whole) {
      while (span.length > 0) {
        if (slices.back().depth == most) {
          slices.push_back({spans.size(), 0, slices.back().first_k + most, 0});
        }
        Slice& slice = slices.back();
        const int64_t length = std::min(span.length, most - slice.depth);
        spans.push_back({span.offset, length});
        ++slice.span_count;
        slice.depth += length;
        span = {span.offset + length, span.length - length};
      }
    }
  }

  int64_t most;
  std::vector<simd::Span> spans;
  std::vector<Slice> slices;
};

// The size of the fewest equal parts that are at most `most` long, in whole multiples.
int64_t even_part(int64_t total, int64_t most, int64_t multiple) {
  return round_up(divide_up(total, divide_up(total, most)), multiple);
}

class Blocks {
 public:
  Blocks(const Device& device, const Products& products)
      : simd_(device.simd),
        products_(products),
        depth_(products.spans, even_part(std::max<int64_t>(products.b.depth, 1), kMostDepth, 16)) {
    const int64_t width = products.rows == 1 ? kSingleRowColumns : simd_.panel_width;
    columns_ = even_part(products.b.columns,
                         std::max(kBlockFloats / depth_.most / width, int64_t{1}) * width, width);
    rows_ = even_part(products.rows, kMostRows, kRowMultiple);
    // Smaller blocks cost a little, and idle threads more.
    const int64_t wanted = device.pool.size() > 1 ? device.pool.size() * kBlocksPerThread : 1;
    while (count() < wanted && rows_ >= 2 * kFewestRows) {
      rows_ = round_up(divide_up(rows_, 2), kRowMultiple);
    }
    while (count() < wanted && columns_ > width) columns_ = round_up(columns_ / 2, width);
  }

  int64_t count() const { return products_.count * down() * across(); }
  int64_t cost() const { return rows_ * columns_ * depth_.most / simd_.lanes; }

  void multiply(int64_t begin, int64_t end) const {
    const float* starts[kMostRows];
    for (int64_t index = begin; index < end; ++index) {
      const Place here = place(index);
      const int64_t rows = std::min(rows_, products_.rows - here.row);
      if (index == begin || here.column == 0) {
        products_.find_rows(here.matrix, here.row, rows, starts);
      }
      multiply_block(here, starts, rows, panels_of(place((index + 1) % count())));
    }
  }

 private:
  struct Place {
    int64_t matrix, row, column;
  };

  int64_t down() const { return divide_up(products_.rows, rows_); }
  int64_t across() const { return divide_up(products_.b.columns, columns_); }

  Place place(int64_t index) const {
    const int64_t band = index / across(), column = index % across() * columns_;
    // A convolution's groups share the cache lines of its pixels, so they take turns on each band.
    if (products_.y_matrix_stride < products_.y_row_stride) {
      return {band % products_.count, band / products_.count * rows_, column};
    }
    return {band / down(), band % down() * rows_, column};
  }

  const float* panels_of(const Place& at) const {
    const Panels& b = products_.b;
    const int64_t matrix = products_.b_index ? products_.b_index(at.matrix) : at.matrix;
    return b.data + matrix * b.matrix_stride + at.column * b.depth;
  }

  void multiply_block(const Place& at, const float* const* starts, int64_t rows,
                      const float* next_panels) const {
    const Products& all = products_;
    const int64_t corner = at.matrix * all.y_matrix_stride + at.row * all.y_row_stride + at.column;
    const float* panels = panels_of(at);
    const int64_t width = std::min(simd_.panel_width, all.b.columns - at.column);
    float* y = all.y + corner;
    simd::Epilogue epilogue = advanced(all.epilogue, at.matrix * all.b.columns + at.column, corner);
    for (const Slices::Slice& slice : depth_.slices) {
      const bool is_last = &slice == &depth_.slices.back();
      epilogue.activation = is_last ? all.epilogue.activation : Activation{};
      const float* upcoming =
          is_last ? next_panels : panels + (slice.first_k + slice.depth) * width;
      simd_.multiply({starts, rows, depth_.spans.data() + slice.first_span, slice.span_count,
                      panels, std::min(columns_, all.b.columns - at.column), all.b.depth,
                      slice.first_k, slice.depth, upcoming, y, all.y_row_stride, epilogue});
      epilogue = {nullptr, y, {}};  // The next slice adds to this one.
    }
  }

  const simd::Kernels& simd_;
  const Products& products_;
  const Slices depth_;
  int64_t rows_, columns_;
};

}  // namespace

void multiply(Device& device, const Products& products) {
  if (products.count == 0 || products.rows == 0 || products.b.columns == 0) return;
  const Blocks blocks(device, products);
  device.pool.for_ranges(blocks.count(), blocks.cost(),
                         [&](int64_t begin, int64_t end) { blocks.multiply(begin, end); });
}

decltype(Products::find_rows) dense_rows(const float* a, int64_t row_stride,
                                         int64_t matrix_stride) {
  return [=](int64_t matrix, int64_t first, int64_t count, const float** starts) {
    for (int64_t i = 0; i < count; ++i) {
      starts[i] = a + matrix * matrix_stride + (first + i) * row_stride;
    }
  };
}

}  // namespace spokert::cpu

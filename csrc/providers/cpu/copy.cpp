// A copy is a stack of planes: the innermost axis and one more. Each plane is cut into tiles, which
// are what threads share, and what keeps a transposition within the cache.
#include "providers/cpu/copy.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "common/arithmetic.h"

namespace spokert::cpu {
namespace {

using Axis = ops::StridedCopy::Axis;  // In this file its strides count bytes.
using TileCopy = void (*)(const std::byte* from, std::byte* to, Axis rows, Axis columns);

constexpr int64_t kTileBytes = 16 << 10;
constexpr int64_t kTransposedColumns = 32;
constexpr int64_t kWidestElement = 16;
constexpr int64_t kShortRow = 8;  // A loop over fewer elements costs more than they do.

// The columns are contiguous on both sides.
void copy_rows(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  const size_t bytes = columns.extent * columns.to_stride;
  for (int64_t row = 0; row < rows.extent; ++row) {
    std::memcpy(to + row * rows.to_stride, from + row * rows.from_stride, bytes);
  }
}

// Each row is contiguous, and repeats one element.
template <size_t kSize>
void fill_rows(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  for (int64_t row = 0; row < rows.extent; ++row) {
    std::byte value[kSize], *out = to + row * rows.to_stride;
    std::memcpy(value, from + row * rows.from_stride, kSize);
    for (int64_t i = 0; i < columns.extent; ++i) std::memcpy(out + i * kSize, value, kSize);
  }
}

template <size_t kSize>
void copy_each(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  if (columns.extent < std::min(kShortRow, rows.extent)) std::swap(rows, columns);
  for (int64_t row = 0; row < rows.extent; ++row) {
    const std::byte* in = from + row * rows.from_stride;
    std::byte* out = to + row * rows.to_stride;
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns.extent; ++i) {
      std::memcpy(out + i * columns.to_stride, in + i * columns.from_stride, kSize);
    }
  }
}

// Four elements of four bytes: a register of SSE2 and of NEON.
using Quad = uint32_t __attribute__((vector_size(16)));

void transpose_4x4(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride) {
  const auto load = [=](int line) {
    Quad quad;
    std::memcpy(&quad, from + line * from_stride, sizeof quad);
    return quad;
  };
  const auto store = [=](int line, Quad quad) {
    std::memcpy(to + line * to_stride, &quad, sizeof quad);
  };
  const auto low = [](Quad a, Quad b) { return Quad{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Quad a, Quad b) { return Quad{a[2], b[2], a[3], b[3]}; };
  const Quad a = load(0), b = load(1), c = load(2), d = load(3);
  store(0, low(low(a, c), low(b, d)));
  store(1, high(low(a, c), low(b, d)));
  store(2, low(high(a, c), high(b, d)));
  store(3, high(high(a, c), high(b, d)));
}

// For elements of four bytes, contiguous from row to row in `from`, and within a row in `to`.
__attribute__((flatten)) void transpose_tile(const std::byte* from, std::byte* to, Axis rows,
                                             Axis columns) {
  if (rows.extent < 4 || columns.extent < 4) return copy_each<4>(from, to, rows, columns);
  // The last block of each side overlaps its neighbour.
  const int64_t last_row = rows.extent - 4, last_column = columns.extent - 4;
  const auto copy_block = [=](int64_t row, int64_t i) {
    transpose_4x4(from + row * 4 + i * columns.from_stride, columns.from_stride,
                  to + row * rows.to_stride + i * 4, rows.to_stride);
  };
  const auto copy_band = [=](int64_t row) {
    for (int64_t i = 0; i < last_column; i += 4) copy_block(row, i);
    copy_block(row, last_column);
  };
  for (int64_t row = 0; row < last_row; row += 4) copy_band(row);
  copy_band(last_row);
}

TileCopy tile_copy_for(int64_t size, const Axis& rows, const Axis& columns) {
  constexpr TileCopy kFills[] = {fill_rows<1>, fill_rows<2>, fill_rows<4>, fill_rows<8>,
                                 fill_rows<kWidestElement>};
  constexpr TileCopy kCopies[] = {copy_each<1>, copy_each<2>, copy_each<4>, copy_each<8>,
                                  copy_each<kWidestElement>};
  const int log_size = __builtin_ctzll(size);
  if (columns.to_stride != size) return kCopies[log_size];
  if (size == 4 && rows.from_stride == 4 && columns.from_stride > 4) return transpose_tile;
  if (columns.extent < kShortRow) return kCopies[log_size];
  if (columns.from_stride == size) return copy_rows;
  return columns.from_stride == 0 ? kFills[log_size] : kCopies[log_size];
}

class TiledCopy {
 public:
  TiledCopy(const ops::StridedCopy& copy, int64_t size) : size_(size), stack_(copy.axes) {
    for (Axis& axis : stack_) axis = {axis.extent, axis.from_stride * size, axis.to_stride * size};
    columns_ = take(stack_.begin());
    widen_elements();
    // A transposition reads whole cache lines only if the axis that it reads along is in the plane.
    const auto read_along = std::find_if(stack_.begin(), stack_.end(),
                                         [&](Axis axis) { return axis.from_stride == size_; });
    const bool transposes = columns_.from_stride > size_ && read_along != stack_.end();
    rows_ = take(transposes ? read_along : stack_.begin());
    const int64_t area = kTileBytes / size_;
    width_ =
        std::min(columns_.extent,
                 transposes ? std::max(kTransposedColumns, area / rows_.extent / 4 * 4) : area);
    height_ = std::min(rows_.extent, std::max<int64_t>(area / width_ / 4 * 4, 1));
    stack_.insert(stack_.begin(), {tiles_along(columns_, width_), tiles_along(rows_, height_)});
    copy_tile_ = tile_copy_for(size_, rows_, columns_);
  }

  void run(ThreadPool& pool, const std::byte* from, std::byte* to) const {
    int64_t tiles = 1;
    for (const Axis& axis : stack_) tiles *= axis.extent;
    pool.for_ranges(tiles, width_ * height_ * size_,
                    [&](int64_t begin, int64_t end) { copy_tiles(from, to, begin, end); });
  }

 private:
  static Axis tiles_along(const Axis& axis, int64_t side) {
    return {divide_up(axis.extent, side), axis.from_stride * side, axis.to_stride * side};
  }

  Axis take(std::vector<Axis>::iterator place) {
    if (place == stack_.end()) return {1, 0, 0};
    const Axis axis = *place;
    stack_.erase(place);
    return axis;
  }

  // A contiguous row that fits a register becomes one element.
  void widen_elements() {
    const int64_t bytes = columns_.extent * size_;
    if (columns_.from_stride != size_ || columns_.to_stride != size_) return;
    if (bytes > kWidestElement || (bytes & (bytes - 1)) != 0) return;
    size_ = bytes;
    columns_ = take(stack_.begin());
  }

  void copy_tiles(const std::byte* from, std::byte* to, int64_t begin, int64_t end) const {
    Shape index(stack_.size());
    int64_t in = 0, out = 0, rest = begin;
    for (size_t k = 0; rest > 0; rest /= stack_[k++].extent) {
      index[k] = rest % stack_[k].extent;
      in += index[k] * stack_[k].from_stride;
      out += index[k] * stack_[k].to_stride;
    }
    for (int64_t tile = begin; tile < end; ++tile) {
      Axis rows = rows_, columns = columns_;
      columns.extent = std::min(width_, columns_.extent - index[0] * width_);
      rows.extent = std::min(height_, rows_.extent - index[1] * height_);
      copy_tile_(from + in, to + out, rows, columns);
      for (size_t k = 0; k < stack_.size(); ++k) {
        const int64_t step = index[k] + 1 < stack_[k].extent ? 1 : -index[k];
        index[k] += step;
        in += step * stack_[k].from_stride;
        out += step * stack_[k].to_stride;
        if (step == 1) break;
      }
    }
  }

  int64_t size_;
  Axis rows_, columns_;
  int64_t height_, width_;   // of a tile
  std::vector<Axis> stack_;  // steps from tile to tile: across, down, then from plane to plane
  TileCopy copy_tile_;
};

}  // namespace

void copy_elements(ThreadPool& pool, int64_t count, size_t size, const void* from, void* to) {
  const auto copy_bytes = [=](int64_t begin, int64_t end) {
    std::memcpy(static_cast<std::byte*>(to) + begin, static_cast<const std::byte*>(from) + begin,
                end - begin);
  };
  if (count > 0) pool.for_ranges(count * size, 1, copy_bytes);
}

void copy_strided(ThreadPool& pool, const ops::StridedCopy& copy, size_t size, const void* from,
                  void* to) {
  if (copy.count == 0) return;
  const auto* in = static_cast<const std::byte*>(from) + copy.from_offset * size;
  auto* out = static_cast<std::byte*>(to) + copy.to_offset * size;
  if (copy.is_contiguous()) return copy_elements(pool, copy.count, size, in, out);
  TiledCopy(copy, size).run(pool, in, out);
}

void fill(ThreadPool& pool, const ops::View& view, size_t size, const void* value, void* to) {
  static constexpr uint64_t kZero = 0;
  copy_strided(pool, {ops::View::repeated(view.shape), view}, size, value ? value : &kZero, to);
}

}  // namespace spokert::cpu

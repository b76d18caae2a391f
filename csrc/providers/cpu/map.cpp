// The result is cut into pieces that fit in the first-level cache: parts of a long row, or several
// short rows. An operand that is not dense over a piece, or not of the loop's type, is staged in a
// buffer, where it stays for as long as the following pieces read the same elements.
#include "providers/cpu/map.h"

#include <algorithm>
#include <cstring>

#include "common/arithmetic.h"

namespace spokert::cpu {
namespace {

using Axes = ops::BroadcastAxes;

constexpr int64_t kPieceSize = 1024;

struct Buffer {
  alignas(64) char bytes[kPieceSize * sizeof(int64_t)];
};

struct Piece {
  int64_t rows, columns;

  int64_t size() const { return rows * columns; }
};

// Writes each of `count` elements `times` times.
template <typename T>
void repeat_each(const char* from, int64_t count, int64_t times, char* to) {
  for (int64_t i = 0; i < count; ++i) {
    T value;
    std::memcpy(&value, from + i * sizeof value, sizeof value);
    for (int64_t j = 0; j < times; ++j) std::memcpy(to + j * sizeof value, &value, sizeof value);
    to += times * sizeof value;
  }
}

class Source {
 public:
  void open(const SpkTensor& tensor, SpkDtype wanted, bool varies_in_row, bool varies_by_row) {
    data_ = static_cast<const char*>(tensor.data);
    dtype_ = tensor.dtype;
    wanted_ = wanted;
    size_ = dtype_size(dtype_);
    varies_in_row_ = varies_in_row;
    varies_by_row_ = varies_by_row;
  }

  const void* read(int64_t offset, const Piece& piece) {
    // The operand's own elements for a piece are always consecutive.
    const Piece own{varies_by_row_ ? piece.rows : 1, varies_in_row_ ? piece.columns : 1};
    const char* first = data_ + offset * size_;
    if (own.size() == piece.size() && dtype_ == wanted_) return first;
    if (first != staged_from_ || piece.size() > staged_size_) stage(first, own, piece);
    return buffer_.bytes;
  }

 private:
  void stage(const char* first, const Piece& own, const Piece& piece) {
    const size_t size = dtype_size(wanted_);
    if (own.columns == piece.columns) {
      convert(dtype_, first, wanted_, buffer_.bytes, own.size());
    } else {
      Buffer column;
      convert(dtype_, first, wanted_, column.bytes, own.rows);
      const auto repeat = size == 1   ? repeat_each<uint8_t>
                          : size == 2 ? repeat_each<uint16_t>
                          : size == 4 ? repeat_each<uint32_t>
                                      : repeat_each<uint64_t>;
      repeat(column.bytes, own.rows, piece.columns, buffer_.bytes);
    }
    const size_t total = piece.size() * size;
    for (size_t done = own.rows * piece.columns * size; done < total; done *= 2) {
      std::memcpy(buffer_.bytes + done, buffer_.bytes, std::min(done, total - done));
    }
    staged_from_ = first;
    staged_size_ = piece.size();
  }

  const char *data_, *staged_from_ = nullptr;
  SpkDtype dtype_, wanted_;
  size_t size_;
  bool varies_in_row_, varies_by_row_;
  int64_t staged_size_ = 0;
  Buffer buffer_;
};

// Where a piece begins: along each axis, in each operand, and in the result.
class Cursor {
 public:
  Cursor(const Axes& axes, const Piece& full, int64_t piece) : axes_(axes), full_(full) {
    for (size_t axis = 0; axis < axes.rank; ++axis) position_[axis] = 0;
    int64_t stride = 1;
    for (size_t axis = 0; piece > 0; stride *= axes.axes[axis++].extent) {
      const int64_t steps = divide_up(axes.axes[axis].extent, step(axis));
      move(axis, piece % steps * step(axis));
      in_result += position_[axis] * stride;
      piece /= steps;
    }
  }

  Piece piece() const {
    return {std::min(full_.rows, remaining(1)), std::min(full_.columns, remaining(0))};
  }

  void advance() {
    in_result += piece().size();
    for (size_t axis = 0; axis < axes_.rank; ++axis) {
      if (step(axis) < remaining(axis)) return move(axis, step(axis));
      move(axis, -position_[axis]);
    }
  }

  int64_t in_operand[Axes::kMaxOperands] = {}, in_result = 0;

 private:
  int64_t step(size_t axis) const { return axis == 0 ? full_.columns : axis == 1 ? full_.rows : 1; }
  int64_t remaining(size_t axis) const { return axes_.axes[axis].extent - position_[axis]; }

  void move(size_t axis, int64_t by) {
    position_[axis] += by;
    for (size_t i = 0; i < Axes::kMaxOperands; ++i)
      in_operand[i] += by * axes_.axes[axis].strides[i];
  }

  const Axes& axes_;
  Piece full_;
  int64_t position_[Axes::kMaxRank];
};

class Mapping {
 public:
  Mapping(const MapLoop& loop, const MapOperands& operands, const Shape& shape, SpkDtype dtype,
          void* result)
      : loop_(loop),
        operands_(operands),
        axes_(shape, operands.data(), loop.arity),
        dtype_(dtype),
        result_(static_cast<char*>(result)) {
    if (axes_.rank == 1) axes_.axes[axes_.rank++] = {1, {}};
    full_.columns = std::min(axes_.axes[0].extent, kPieceSize);
    full_.rows = std::min(axes_.axes[1].extent, kPieceSize / full_.columns);
  }

  void run(ThreadPool& pool) const {
    int64_t pieces = divide_up(axes_.axes[0].extent, full_.columns) *
                     divide_up(axes_.axes[1].extent, full_.rows);
    for (size_t axis = 2; axis < axes_.rank; ++axis) pieces *= axes_.axes[axis].extent;
    if (pieces == 1) return run_pieces(0, 1);
    pool.for_ranges(pieces, full_.size() * loop_.cost,
                    [this](int64_t begin, int64_t end) { run_pieces(begin, end); });
  }

 private:
  void run_pieces(int64_t begin, int64_t end) const {
    Source sources[Axes::kMaxOperands];
    for (size_t i = 0; i < loop_.arity; ++i) {
      sources[i].open(operands_[i], loop_.inputs[i], axes_.axes[0].strides[i] != 0,
                      axes_.axes[1].strides[i] != 0);
    }
    const size_t size = dtype_size(dtype_);
    Buffer staged;
    for (Cursor cursor(axes_, full_, begin); begin < end; ++begin, cursor.advance()) {
      const Piece piece = cursor.piece();
      const void* inputs[Axes::kMaxOperands];
      for (size_t i = 0; i < loop_.arity; ++i) {
        inputs[i] = sources[i].read(cursor.in_operand[i], piece);
      }
      char* y = result_ + cursor.in_result * size;
      loop_.run(inputs, loop_.output == dtype_ ? y : staged.bytes, piece.size());
      if (loop_.output != dtype_) convert(loop_.output, staged.bytes, dtype_, y, piece.size());
    }
  }

  const MapLoop& loop_;
  const MapOperands& operands_;
  Axes axes_;
  Piece full_;
  SpkDtype dtype_;
  char* result_;
};

}  // namespace

void map_into(ThreadPool& pool, const MapLoop& loop, const MapOperands& operands,
              const Shape& shape, SpkDtype dtype, void* result) {
  if (element_count(shape) > 0) Mapping(loop, operands, shape, dtype, result).run(pool);
}

void map_to_output(ThreadPool& pool, const MapLoop& loop, const MapOperands& operands,
                   const Call& call, SpkDtype dtype) {
  const Shape shape = ops::broadcast_shape(operands.data(), loop.arity);
  map_into(pool, loop, operands, shape, dtype, call.output(0, shape));
}

Kernel map_kernel(Device& device, const Node& node, const MapLoop& loop,
                  std::array<float, 2> parameters) {
  return [&device, loop, parameters, dtype = node.output(0).dtype](const Call& call) {
    MapOperands operands{};
    for (size_t i = 0, used = 0; i < loop.arity; ++i) {
      operands[i] = call.has_input(i) ? call.tensor(i) : scalar_view(parameters[used++]);
    }
    map_to_output(device.pool, loop, operands, call, dtype);
  };
}

}  // namespace spokert::cpu

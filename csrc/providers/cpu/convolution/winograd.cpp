// Tiles of the input become planes, each plane is one matrix product, and planes become tiles
// again.
#include <algorithm>

#include "common/arithmetic.h"
#include "providers/cpu/convolution/layer.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/gemm.h"

namespace spokert::cpu {
namespace {

constexpr int64_t kTaps = 9, kMostPlanes = 36;
// The planes of one pass stay in the last cache, but have enough rows to repay reading the weights.
constexpr int64_t kPassFloats = 512 * 1024, kFewestTiles = 96;

// Planes an odd number of cache lines apart fall into different sets of the cache.
int64_t plane_stride(int64_t size) { return round_up(size, 32) + 16; }

struct Transformed {
  const simd::Winograd& transforms;
  int64_t tile;
  Panels planes;

  int64_t side() const { return tile + 2; }
  int64_t plane_count() const { return side() * side(); }
};

Transformed transform_weights(Device& device, const Filter& filter, int64_t tile,
                              const Allocate& allocate) {
  Transformed result{tile == 2 ? device.simd.winograd2 : device.simd.winograd4, tile, {}};
  const int64_t inputs = filter.inputs(), full = device.simd.panel_width;
  const int64_t stride = plane_stride(inputs * round_up(filter.outputs, device.simd.lanes));
  result.planes = {allocate({result.plane_count(), stride}), inputs, filter.outputs, stride};
  const Matrices whole{filter.data, 1, inputs * kTaps, filter.outputs, true, kTaps};
  const auto transform_panels = [&](int64_t begin, int64_t end) {
    std::vector<float> taps(whole.depth * full);
    for (int64_t first = begin * full; first < end * full; first += full) {
      const int64_t width = panel_width(device, filter.outputs, first);
      pack_panel(whole, first, width, taps.data());
      result.transforms.weights(taps.data(), inputs * width, result.planes.data + first * inputs,
                                stride);
    }
  };
  device.pool.for_ranges(divide_up(filter.outputs, full), whole.depth * full, transform_panels);
  return result;
}

class Passes {
 public:
  Passes(Device& device, const Transformed& weights, const Images& images)
      : device_(device),
        weights_(weights),
        images_(images),
        down_(images.window.axes[0]),
        across_(images.window.axes[1]),
        inputs_(weights.planes.depth),
        outputs_(weights.planes.columns),
        tiles_down_(divide_up(down_.output, weights.tile)),
        tiles_across_(divide_up(across_.output, weights.tile)),
        zeros_(inputs_) {}

  void run() const {
    const int64_t planes = weights_.plane_count();
    const int64_t tiles = images_.batch * tiles_down_ * tiles_across_;
    const int64_t most = std::max(kPassFloats / (planes * (inputs_ + outputs_)), kFewestTiles);
    const int64_t each = divide_up(tiles, divide_up(tiles, most));
    const int64_t in_stride = plane_stride(each * inputs_),
                  out_stride = plane_stride(each * outputs_);
    float* in = images_.call.scratch<float>({planes, in_stride});
    float* out = images_.call.scratch<float>({planes, out_stride});
    for (int64_t first = 0; first < tiles; first += each) {
      const int64_t count = std::min(each, tiles - first);
      device_.pool.for_ranges(count, planes * inputs_, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) read_tile(first + i, in + i * inputs_, in_stride);
      });
      multiply(device_, {planes,
                         count,
                         dense_rows(in, inputs_, in_stride),
                         {{0, inputs_}},
                         weights_.planes,
                         out,
                         outputs_,
                         out_stride});
      device_.pool.for_ranges(count, planes * outputs_, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) write_tile(first + i, out + i * outputs_, out_stride);
      });
    }
  }

 private:
  // Of a tile, in the output.
  struct Corner {
    int64_t image, row, column;
  };

  Corner corner_of(int64_t tile) const {
    const int64_t band = tile / tiles_across_;
    return {band / tiles_down_, band % tiles_down_ * weights_.tile,
            tile % tiles_across_ * weights_.tile};
  }

  void read_tile(int64_t tile, float* planes, int64_t stride) const {
    const auto [image, top, left] = corner_of(tile);
    const float *pixels[kMostPlanes], **next = pixels;
    for (int64_t row = down_.start(top); row < down_.start(top + weights_.side()); ++row) {
      for (int64_t i = across_.start(left); i < across_.start(left + weights_.side()); ++i) {
        const bool inside = row >= 0 && row < down_.input && i >= 0 && i < across_.input;
        *next++ = inside ? images_.x + ((image * down_.input + row) * across_.input + i) * inputs_
                         : zeros_.data();
      }
    }
    weights_.transforms.input(pixels, inputs_, planes, stride);
  }

  void write_tile(int64_t tile, const float* planes, int64_t stride) const {
    const auto [image, top, left] = corner_of(tile);
    const int64_t offset = ((image * down_.output + top) * across_.output + left) * outputs_;
    weights_.transforms.output(planes, stride, outputs_, advanced(images_.epilogue, 0, offset),
                               std::min(weights_.tile, down_.output - top),
                               std::min(weights_.tile, across_.output - left),
                               across_.output * outputs_, images_.y + offset);
  }

  Device& device_;
  const Transformed& weights_;
  const Images& images_;
  const ops::WindowAxis &down_, &across_;
  const int64_t inputs_, outputs_, tiles_down_, tiles_across_;
  const std::vector<float> zeros_;
};

}  // namespace

Layer winograd_layer(Device& device, const Filter& filter, int64_t tile, const Allocate& allocate) {
  return [&device, weights = transform_weights(device, filter, tile, allocate)](
             const Images& images) { Passes(device, weights, images).run(); };
}

}  // namespace spokert::cpu

// Attention: softmax(scale * Q K' + bias) V, without ever holding all the scores.
//
// Q, K, V and the result are [batch, head, position, feature], or have their positions before their
// heads where `positions_first` says so. With `transposed_keys`, K has its positions last. The
// bias, the batches and the heads broadcast, and each head of K and V serves `repeats` neighbouring
// heads of Q; 0 stands for as many as Q needs. Input 4, if given, says how many of the keys there
// are: a cache may have room for more.
//
// A query whose every key is masked with -inf gives NaNs, or with `masked_as_zero` zeros. With
// `nan_as_zero`, any query whose softmax is NaN gives zeros.
#include <algorithm>
#include <cmath>
#include <memory>

#include "common/arithmetic.h"
#include "providers/cpu/gemm.h"

namespace spokert::cpu {
namespace {

enum Input { kQuery, kKey, kValue, kBias, kKeyCount };

// Up to this many queries, packing the keys and values takes longer than it saves.
constexpr int64_t kFewQueries = 3;
// So many keys stay in the first cache while the queries that share them pass.
constexpr int64_t kKeysAtOnce = 96;
constexpr int64_t kScoresAtOnce = 24 * 1024, kFewestQueries = 12, kMostQueries = 96;
// Beside a key that is not masked, one with a bias below the first of these has no weight.
constexpr float kMasked = -1e30f, kUnmasked = -1e20f;

struct Attributes {
  explicit Attributes(const Node& node)
      : scale(node.real("scale", 1)),
        repeats(node.integer("repeats", 1)),
        transposed_keys(node.flag("transposed_keys")),
        masked_as_zero(node.flag("masked_as_zero")),
        nan_as_zero(node.flag("nan_as_zero")),
        positions_first(node.integers("positions_first").value_or(Shape(4))) {
    if (repeats < 0) refuse("repeats must not be negative, but is ", repeats);
    if (positions_first.size() != 4) refuse("positions_first must have four elements");
  }

  float scale;
  int64_t repeats;
  bool transposed_keys, masked_as_zero, nan_as_zero;
  Shape positions_first;  // for Q, K, V and the result
};

// A tensor of rank 4. An axis of extent 1 broadcasts.
template <typename T>
struct Heads {
  Heads(T* first, const Shape& shape, bool positions_first) : data(first) {
    if (shape.size() != 4) refuse("attention needs tensors of rank 4, not of shape ", shape);
    batches = shape[0], heads = shape[1 + positions_first];
    positions = shape[2 - positions_first], features = shape[3];
    batch_stride = batches == 1 ? 0 : heads * positions * features;
    head_stride = heads == 1 ? 0 : (positions_first ? 1 : positions) * features;
    stride = positions == 1 ? 0 : (positions_first ? heads : 1) * features;
  }

  T* row(int64_t batch, int64_t head, int64_t position) const {
    return data + batch * batch_stride + head * head_stride + position * stride;
  }
  Shape shape() const { return {batches, heads, positions, features}; }

  T* data;
  int64_t batches, heads, positions, features, batch_stride, head_stride, stride;
};

Shape with_rank_4(Shape shape) {
  if (shape.size() < 4) shape.insert(shape.begin(), 4 - shape.size(), 1);
  return shape;
}

class Attention {
 public:
  Attention(Device& device, const Call& call, const Attributes& given)
      : device_(device),
        call_(call),
        given_(given),
        q_(call.input<float>(kQuery), call.shape(kQuery), given.positions_first[0]),
        k_(call.input<float>(kKey), call.shape(kKey), given.positions_first[1]),
        v_(call.input<float>(kValue), call.shape(kValue), given.positions_first[2]),
        bias_(call.input<float>(kBias), with_rank_4(call.shape(kBias)), false),
        repeats_(count_repeats()),
        keys_(count_keys()),
        y_(allocate_result()) {}

  void run() {
    if (!y_.data) return;
    if (keys_ == 0) return void(std::fill_n(y_.data, element_count(y_.shape()), 0.0f));
    if (bias_.data && bias_.features < keys_) expand_bias();
    y_.positions <= kFewQueries ? attend_in_place() : attend_packed();
  }

 private:
  using Weights = simd::Kernels::Weights;

  // The query heads from `head` on that read the same keys and values.
  struct Group {
    int64_t batch, head;
    const float *keys, *values;
  };

  [[noreturn]] void refuse_shapes() const {
    refuse("queries ", q_.shape(), ", keys ", k_.shape(), ", values ", v_.shape(), " and a bias ",
           bias_.shape(), " do not suit one another");
  }

  int64_t common_extent(std::initializer_list<int64_t> extents) const {
    int64_t common = 1;
    for (const int64_t extent : extents) {
      if (extent != 1 && common != 1 && extent != common) refuse_shapes();
      if (extent != 1) common = extent;
    }
    return common;
  }

  int64_t count_repeats() const {
    return given_.repeats ? given_.repeats
                          : std::max<int64_t>(k_.heads ? q_.heads / k_.heads : 1, 1);
  }

  int64_t count_keys() const {
    const bool transposed = given_.transposed_keys;
    const int64_t stored = transposed ? k_.features : k_.positions;
    if (q_.features != (transposed ? k_.positions : k_.features)) refuse_shapes();
    if (!call_.has_input(kKeyCount)) {
      if (common_extent({stored, bias_.features}) != v_.positions) refuse_shapes();
      return v_.positions;
    }
    const int64_t count = call_.integer(kKeyCount);
    if (count < 0 || count > std::min(stored, v_.positions)) {
      refuse("there cannot be ", count, " keys in a cache of shape ", k_.shape());
    }
    if (bias_.features != 1 && bias_.features != count) refuse_shapes();
    return count;
  }

  Heads<float> allocate_result() const {
    Shape shape{common_extent({q_.batches, k_.batches, v_.batches, bias_.batches}),
                common_extent({q_.heads, element_count({k_.heads, repeats_}),
                               element_count({v_.heads, repeats_}), bias_.heads}),
                common_extent({q_.positions, bias_.positions}), v_.features};
    if (given_.positions_first[3]) std::swap(shape[1], shape[2]);
    return {call_.output<float>(0, shape), shape, given_.positions_first[3] != 0};
  }

  void expand_bias() {
    const Shape shape{bias_.batches, bias_.heads, bias_.positions, keys_};
    float* whole = call_.scratch<float>(shape);
    for (int64_t i = 0, count = element_count(shape); i < count; ++i) {
      whole[i] = bias_.data[i / keys_];
    }
    bias_ = {whole, shape, false};
  }

  int64_t group_count() const { return y_.batches * y_.heads / repeats_; }

  Group group(int64_t index) const {
    const int64_t groups = y_.heads / repeats_, batch = index / groups, own = index % groups;
    return {batch, own * repeats_, k_.row(batch, own, 0), v_.row(batch, own, 0)};
  }

  const float* bias_row(int64_t batch, int64_t head, int64_t position, int64_t key = 0) const {
    return bias_.data ? bias_.row(batch, head, position) + key : nullptr;
  }

  // Divides a weighted sum of the values by the sum of the weights.
  void normalize(float sum, float* y) const {
    const bool is_zero = given_.nan_as_zero ? !(sum > 0) : given_.masked_as_zero && sum == 0;
    if (is_zero) return void(std::fill_n(y, y_.features, 0.0f));
    std::transform(y, y + y_.features, y, [factor = 1 / sum](float x) { return x * factor; });
  }

  // The products of a query with `count` keys, from `first` on.
  void score(const float* query, const float* keys, int64_t first, int64_t count, float* y) const {
    if (given_.transposed_keys) {
      device_.simd.mix_rows(query, keys + first, k_.stride, q_.features, count, y);
    } else {
      device_.simd.dot(query, keys + first * k_.stride, k_.stride, q_.features, count, y);
    }
  }

  // Reads the keys and values where they lie. Threads take stretches of them, whose sums then meet.
  void attend_in_place() const {
    const simd::Kernels& simd = device_.simd;
    const int64_t rows = repeats_ * y_.positions, width = y_.features;
    const int64_t stretches = divide_up(keys_, kKeysAtOnce), count = group_count() * stretches;
    float* sums = call_.scratch<float>({count, rows, width});
    Weights* weights = call_.scratch<Weights>({count, rows});
    const int64_t cost = rows * kKeysAtOnce * (q_.features + width);
    device_.pool.for_ranges(count, cost, [&](int64_t begin, int64_t end) {
      float scores[kKeysAtOnce];
      for (int64_t i = begin; i < end; ++i) {
        const Group own = group(i / stretches);
        const int64_t first = i % stretches * kKeysAtOnce;
        const int64_t keys = std::min(kKeysAtOnce, keys_ - first);
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t head = own.head + row / y_.positions, position = row % y_.positions;
          score(q_.row(own.batch, head, position), own.keys, first, keys, scores);
          weights[i * rows + row] = simd.weigh_scores(scores, keys, given_.scale,
                                                      bias_row(own.batch, head, position, first));
          simd.mix_rows(scores, own.values + first * v_.stride, v_.stride, keys, width,
                        sums + (i * rows + row) * width);
        }
      }
    });
    device_.pool.for_ranges(
        group_count() * rows, stretches * width, [&](int64_t begin, int64_t end) {
          std::vector<float> factors(stretches);
          for (int64_t i = begin; i < end; ++i) {
            const Group own = group(i / rows);
            const int64_t row = i % rows, first = i / rows * stretches * rows + row;
            for (int64_t s = 0; s < stretches; ++s) factors[s] = weights[first + s * rows].largest;
            simd.weigh_scores(factors.data(), stretches, 1, nullptr);
            float total = 0;
            for (int64_t s = 0; s < stretches; ++s)
              total += factors[s] * weights[first + s * rows].sum;
            float* y = y_.row(own.batch, own.head + row / y_.positions, row % y_.positions);
            simd.mix_rows(factors.data(), sums + first * width, rows * width, stretches, width, y);
            normalize(total, y);
          }
        });
  }

  // Packs a few groups' keys and values at a time, and multiplies them by blocks of queries.
  void attend_packed() const {
    const int64_t lanes = device_.simd.lanes, depth = q_.features, width = y_.features;
    const int64_t key_floats = element_count({round_up(keys_, lanes), depth});
    const int64_t size = key_floats + element_count({keys_, round_up(width, lanes)});
    const int64_t most = std::clamp(kScoresAtOnce / keys_, kFewestQueries, kMostQueries) / 6 * 6;
    const int64_t queries = round_up(divide_up(y_.positions, divide_up(y_.positions, most)), 6);
    const int64_t blocks = divide_up(y_.positions, queries), each = repeats_ * blocks;
    const int64_t groups = std::min(
        group_count(), device_.pool.size() * std::max<int64_t>(2 * kScoresAtOnce / size, 1));
    float* packed = call_.scratch<float>({groups, size});
    for (int64_t done = 0; done < group_count(); done += groups) {
      const int64_t count = std::min(groups, group_count() - done);
      device_.pool.for_ranges(count, size, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const Group own = group(done + i);
          pack_rows({own.keys, 1, depth, keys_, !given_.transposed_keys, 1, k_.stride},
                    packed + i * size);
          pack_rows({own.values, 1, keys_, width, false, 1, v_.stride},
                    packed + i * size + key_floats);
        }
      });
      device_.pool.for_ranges(count * each, queries * size, [&](int64_t begin, int64_t end) {
        const int64_t stride = round_up(keys_, lanes);
        const std::unique_ptr<float[]> memory(new float[queries * stride + lanes]);
        float* scores = memory.get() + -reinterpret_cast<uintptr_t>(memory.get()) / 4 % lanes;
        for (int64_t i = begin; i < end; ++i) {
          const Group own = group(done + i / each);
          float* keys = packed + i / each * size;
          const int64_t first = i % blocks * queries;
          attend_block(own.batch, own.head + i % each / blocks, first,
                       std::min(queries, y_.positions - first), keys, keys + key_floats, scores,
                       stride);
        }
      });
    }
  }

  void pack_rows(const Matrices& from, float* panels) const {
    for (int64_t first = 0; from.depth > 0 && first < from.columns;
         first += device_.simd.panel_width) {
      pack_panel(from, first, panel_width(device_, from.columns, first),
                 panels + first * from.depth);
    }
  }

  // How many keys matter to these queries. A causal mask leaves out half of them.
  int64_t visible_keys(int64_t batch, int64_t head, int64_t first, int64_t count) const {
    if (!bias_.data) return keys_;
    int64_t visible = 0;
    for (int64_t position = first + count; position-- > first && visible < keys_;) {
      const float* bias = bias_row(batch, head, position);
      int64_t end = keys_;
      while (end > 0 && bias[end - 1] < kMasked) --end;
      visible = end > 0 && bias[end - 1] > kUnmasked ? std::max(visible, end) : keys_;
    }
    return std::min(round_up(visible, device_.simd.panel_width), keys_);
  }

  void attend_block(int64_t batch, int64_t head, int64_t first, int64_t count, float* keys,
                    float* values, float* scores, int64_t stride) const {
    const int64_t visible = visible_keys(batch, head, first, count), depth = q_.features;
    multiply(device_, {1,
                       count,
                       dense_rows(q_.row(batch, head, first), q_.stride, 0),
                       {{0, depth}},
                       {keys, depth, visible, 0},
                       scores,
                       stride,
                       0});
    float sums[kMostQueries];
    for (int64_t i = 0; i < count; ++i) {
      const float* bias = bias_row(batch, head, first + i);
      sums[i] = device_.simd.weigh_scores(scores + i * stride, visible, given_.scale, bias).sum;
    }
    float* y = y_.row(batch, head, first);
    multiply(device_, {1,
                       count,
                       dense_rows(scores, stride, 0),
                       {{0, visible}},
                       {values, keys_, y_.features, 0},
                       y,
                       y_.stride,
                       0});
    for (int64_t i = 0; i < count; ++i) normalize(sums[i], y + i * y_.stride);
  }

  Device& device_;
  const Call& call_;
  const Attributes& given_;
  const Heads<const float> q_, k_, v_;
  Heads<const float> bias_;
  const int64_t repeats_, keys_;
  const Heads<float> y_;
};

Kernel attention(Device& device, const Node& node) {
  return [&device, given = Attributes(node)](const Call& call) {
    Attention(device, call, given).run();
  };
}

}  // namespace

Operators attention_operators() {
  return {{{"spokert.Attention", 1, 1, "T T T T? i? -> T", kFloat32}, attention}};
}

}  // namespace spokert::cpu

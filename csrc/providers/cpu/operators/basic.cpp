#include <algorithm>
#include <cmath>

#include "ops/product.h"
#include "ops/softmax.h"
#include "providers/cpu/device.h"
#include "providers/cpu/gemm.h"

namespace spokert::cpu {
namespace {

// y = function(a, b), broadcast. Each stride pattern has its own loop, so that each is vectorised.
template <typename T, typename Function>
void map(ThreadPool& pool, const ops::Broadcast& walk, const T* a, const T* b, T* y,
         Function function) {
  const ops::Broadcast::Axis& row = walk.axes.front();
  pool.for_ranges(walk.count, 1, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t length = std::min(row.extent - begin % row.extent, end - begin);
      const auto [in_a, in_b] = walk.offsets(begin);
      const T *left = a + in_a, *right = b + in_b;
      T* out = y + begin;
      if (row.a_stride == 0) {
        for (int64_t i = 0; i < length; ++i) out[i] = function(*left, right[i]);
      } else if (row.b_stride == 0) {
        for (int64_t i = 0; i < length; ++i) out[i] = function(left[i], *right);
      } else {
        for (int64_t i = 0; i < length; ++i) out[i] = function(left[i], right[i]);
      }
      begin += length;
    }
  });
}

template <typename T, typename Function>
Kernel unary(Device& device, const Node&) {
  return [&device](const Call& call) {
    const Shape shape = call.shape(0);
    const T* x = call.input<T>(0);
    T* y = call.output<T>(0, shape);
    device.pool.for_ranges(element_count(shape), 1, [&](int64_t begin, int64_t end) {
      std::transform(x + begin, x + end, y + begin, Function());
    });
  };
}

struct Relu {
  float operator()(float x) const { return x < 0 ? 0 : x; }  // keeps NaN
};

Kernel product(Device& device, const Node& node) {
  return [&device, op = ops::ProductOp(node)](const Call& call) {
    const ops::Product work = op.resolve(call);
    float* y = call.output<float>(0, work.shape);
    std::fill_n(y, element_count(work.shape), 0.0f);
    if (work.bias) {
      map(device.pool, *work.bias, call.input<float>(2), y, y,
          [beta = work.beta](float c, float) { return beta * c; });
    }
    accumulate_products(device.pool, work.gemm, work.batch, call.input<float>(0),
                        call.input<float>(1), y);
  };
}

void softmax_line(const float* x, float* y, int64_t length, int64_t stride) {
  const int64_t end = length * stride;
  float largest = x[0];
  for (int64_t i = 0; i < end; i += stride) largest = std::max(largest, x[i]);
  double sum = 0;
  for (int64_t i = 0; i < end; i += stride) sum += y[i] = std::exp(x[i] - largest);
  const auto scale = static_cast<float>(1 / sum);
  for (int64_t i = 0; i < end; i += stride) y[i] *= scale;
}

Kernel softmax(Device& device, const Node& node) {
  return [&device, op = ops::SoftmaxOp(node)](const Call& call) {
    constexpr int64_t kCostOfExp = 16;
    const Shape shape = call.shape(0);
    const ops::Reduction lines = op.resolve(shape);
    const float* x = call.input<float>(0);
    float* y = call.output<float>(0, shape);
    if (lines.length == 0) return;
    const auto normalise = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t start = i / lines.inner * lines.length * lines.inner + i % lines.inner;
        softmax_line(x + start, y + start, lines.length, lines.inner);
      }
    };
    device.pool.for_ranges(lines.outer * lines.inner, lines.length * kCostOfExp, normalise);
  };
}

}  // namespace

Operators basic_operators() {
  return {
      {{"Gemm", 7, 29, "T T T? -> T", kFloat32}, product},
      {{"MatMul", 1, 13, "T T -> T", kFloat32}, product},
      {{"Relu", 1, 14, "T -> T", kFloat32}, unary<float, Relu>},
      {{"Softmax", 1, 13, "T -> T", kFloat32}, softmax},
  };
}

}  // namespace spokert::cpu

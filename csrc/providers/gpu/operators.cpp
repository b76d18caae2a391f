#include "providers/gpu/operators.h"

#include <algorithm>

#include "gpu/kernels.h"
#include "ops/product.h"
#include "ops/softmax.h"

namespace spokert::gpu {
namespace {

// Enough to fill a GPU. The kernels loop over what is left.
constexpr int64_t kMaxBlocks = 1024;
constexpr unsigned kWarpSize = 32;

unsigned capped(int64_t blocks) { return static_cast<unsigned>(std::min(blocks, kMaxBlocks)); }

Grid thread_per_element(int64_t count) {
  return {capped((count + gpu::kMaxBlockSize - 1) / gpu::kMaxBlockSize), gpu::kMaxBlockSize};
}

Grid block_per_line(int64_t lines, int64_t length) {
  unsigned threads = kWarpSize;
  while (threads < length && threads < gpu::kMaxBlockSize) threads *= 2;
  return {capped(lines), threads};
}

gpu::Walk by_value(const ops::Broadcast& broadcast) {
  if (broadcast.axes.size() > gpu::kMaxAxes) {
    throw Error(SPK_INVALID_ARGUMENT, "the broadcast to " + describe(broadcast.shape) +
                                          " has too many separate axes for the GPU");
  }
  gpu::Walk walk{};
  walk.count = broadcast.count;
  for (const ops::Broadcast::Axis& axis : broadcast.axes) {
    walk.extents[walk.axes] = axis.extent;
    walk.a_strides[walk.axes] = axis.a_stride;
    walk.b_strides[walk.axes++] = axis.b_stride;
  }
  return walk;
}

Kernel add(Device& device, const Node&) {
  return [launch = SPK_LAUNCHER(device, spk_add_f32)](const Call& call) {
    const ops::Broadcast walk = ops::broadcast(call.shape(0), call.shape(1));
    float* y = call.output<float>(0, walk.shape);
    if (walk.count == 0) return;
    launch(thread_per_element(walk.count), by_value(walk), call.input<float>(0),
           call.input<float>(1), y);
  };
}

Kernel relu(Device& device, const Node&) {
  return [launch = SPK_LAUNCHER(device, spk_relu_f32)](const Call& call) {
    const Shape shape = call.shape(0);
    const int64_t count = element_count(shape);
    float* y = call.output<float>(0, shape);
    if (count > 0) launch(thread_per_element(count), count, call.input<float>(0), y);
  };
}

Kernel softmax(Device& device, const Node& node) {
  return [launch = SPK_LAUNCHER(device, spk_softmax_f32),
          op = ops::SoftmaxOp(node)](const Call& call) {
    const Shape shape = call.shape(0);
    const auto [outer, length, inner] = op.resolve(shape);
    float* y = call.output<float>(0, shape);
    if (element_count(shape) == 0) return;
    const int64_t lines = outer * inner;
    launch(block_per_line(lines, length), lines, length, inner, call.input<float>(0), y);
  };
}

// cuBLAS takes one stride for each operand, so each row of the batch is one call.
void multiply_batch(Device& device, const ops::Product& work, const float* a, const float* b,
                    float* y) {
  const ops::Gemm& gemm = work.gemm;
  const ops::Broadcast::Axis& row = work.batch.axes.front();
  for (int64_t matrix = 0; matrix < work.batch.count; matrix += row.extent) {
    const auto [in_a, in_b] = work.batch.offsets(matrix);
    const int64_t a_size = gemm.m * gemm.k, b_size = gemm.k * gemm.n, y_size = gemm.m * gemm.n;
    device.multiply({SPK_FLOAT32,
                     gemm,
                     row.extent,
                     {a + in_a * a_size, gemm.transpose_a ? gemm.m : gemm.k, row.a_stride * a_size},
                     {b + in_b * b_size, gemm.transpose_b ? gemm.k : gemm.n, row.b_stride * b_size},
                     work.bias ? 1.0f : 0.0f,
                     {y + matrix * y_size, gemm.n, y_size}});
  }
}

Kernel product(Device& device, const Node& node) {
  return [&device, scale = SPK_LAUNCHER(device, spk_scale_f32),
          op = ops::ProductOp(node)](const Call& call) {
    const ops::Product work = op.resolve(call);
    const int64_t count = element_count(work.shape);
    float* y = call.output<float>(0, work.shape);
    if (count == 0) return;
    if (work.bias) {
      scale(thread_per_element(count), by_value(*work.bias), work.beta, call.input<float>(2), y);
    }
    if (work.gemm.k > 0) {
      multiply_batch(device, work, call.input<float>(0), call.input<float>(1), y);
    } else if (!work.bias) {
      const std::vector<float> zeros(count);
      device.upload(y, zeros.data(), count * sizeof(float));
    }
  };
}

}  // namespace

Operators all_operators() {
  return {
      {{"Add", 7, 14, "T T -> T", kFloat32}, add},
      {{"Gemm", 7, 29, "T T T? -> T", kFloat32}, product},
      {{"MatMul", 1, 13, "T T -> T", kFloat32}, product},
      {{"Relu", 1, 14, "T -> T", kFloat32}, relu},
      {{"Softmax", 1, 13, "T -> T", kFloat32}, softmax},
  };
}

}  // namespace spokert::gpu

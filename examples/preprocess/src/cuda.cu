// The kernels for CUDAExecutionProvider. They queue work on its stream, and never wait for it.
#include <cuda_runtime.h>

#include <algorithm>

#include "elements.h"

namespace preprocess::cuda {
namespace {

constexpr int kThreads = 128, kMostBlocks = 4096;
// Normalize splits a large group among blocks, so that a single image still fills the GPU.
constexpr int64_t kMostParts = 64, kPartSize = 16 * kThreads;

// A piece of `new_order`. As an argument of the launch, it needs no upload.
struct OrderPiece {
  static constexpr int64_t kMostFrames = 256;

  int64_t first, count, total;
  int64_t sources[kMostFrames];
};

__device__ int64_t first_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ int64_t grid_size() { return int64_t{gridDim.x} * blockDim.x; }

__device__ double sum_over_block(double own) {
  __shared__ double sums[kThreads];
  sums[threadIdx.x] = own;
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  return sums[threadIdx.x];  // Only thread 0's is the whole sum.
}

__device__ double sum_of_parts(const double* partial, int64_t group, int64_t parts) {
  double sum = 0;
  for (int64_t part = 0; part < parts; ++part) sum += partial[group * parts + part];
  return sum;
}

// Calls `body` with the offset of each of this thread's elements in a part of a group.
template <typename Body>
__device__ void for_members(const Normalization& plan, int64_t task, int64_t parts, Body body) {
  const int64_t start = plan.groups.offset(task / parts);
  for (int64_t i = task % parts * kThreads + threadIdx.x; i < plan.members.count;
       i += parts * kThreads) {
    body(start + plan.members.offset(i));
  }
}

// Adds up each part's elements or, given those sums, their squared distances from the mean.
template <typename T>
__global__ void add_up(Normalization plan, int64_t parts, const T* x, const double* sums,
                       double* partial) {
  for (int64_t task = blockIdx.x; task < plan.groups.count * parts; task += gridDim.x) {
    const double mean = sums ? sum_of_parts(sums, task / parts, parts) / plan.members.count : 0;
    double own = 0;
    for_members(plan, task, parts, [&](int64_t at) {
      const double distance = x[at] - mean;
      own += sums ? distance * distance : distance;
    });
    const double total = sum_over_block(own);
    if (threadIdx.x == 0) partial[task] = total;
    __syncthreads();
  }
}

template <typename T>
__global__ void standardize(Normalization plan, int64_t parts, const T* x, const double* sums,
                            const double* squares, float* y) {
  for (int64_t task = blockIdx.x; task < plan.groups.count * parts; task += gridDim.x) {
    const double mean = sum_of_parts(sums, task / parts, parts) / plan.members.count;
    const double factor = plan.factor(sum_of_parts(squares, task / parts, parts));
    for_members(plan, task, parts, [&](int64_t at) {
      y[at] = static_cast<float>((x[at] - mean) * factor + plan.shift);
    });
  }
}

template <typename T>
__global__ void fill(Walk walk, T value, T* y) {
  for (int64_t i = first_index(); i < walk.count; i += grid_size()) y[walk.offset(i)] = value;
}

template <typename T>
__global__ void gather(Frames frames, OrderPiece piece, const T* x, T* y) {
  const int64_t count = frames.sequences * piece.count * frames.frame;
  for (int64_t i = first_index(); i < count; i += grid_size()) {
    const int64_t element = i % frames.frame, frame = i / frames.frame % piece.count;
    const int64_t sequence = i / frames.frame / piece.count;
    y[(sequence * piece.total + piece.first + frame) * frames.frame + element] =
        x[(sequence * frames.length + piece.sources[frame]) * frames.frame + element];
  }
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw spk::Error(SPK_EXECUTION_FAILED, cudaGetErrorString(status));
}

cudaStream_t stream_of(const SpkKernelContext& context) {
  return static_cast<cudaStream_t>(context.device.stream);
}

int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

// The arguments take the types of the kernel's parameters.
template <typename... Parameters>
void launch(const SpkKernelContext& context, void (*kernel)(Parameters...), int64_t blocks,
            std::common_type_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  const auto grid = static_cast<unsigned>(std::min<int64_t>(blocks, kMostBlocks));
  check(cudaLaunchKernel(kernel, grid, kThreads, addresses, 0, stream_of(context)));
}

template <typename T>
void normalize(const SpkKernelContext& context, const SpkCall& call, const Normalization& plan,
               const T* x, float* y) {
  const int64_t parts = std::min(divide_up(plan.members.count, kPartSize), kMostParts);
  const int64_t tasks = plan.groups.count * parts;
  double* sums = spk::allocate_scratch<double>(call, tasks);
  double* squares = spk::allocate_scratch<double>(call, tasks);
  launch(context, add_up<T>, tasks, plan, parts, x, nullptr, sums);
  launch(context, add_up<T>, tasks, plan, parts, x, sums, squares);
  launch(context, standardize<T>, tasks, plan, parts, x, sums, squares, y);
}

template <typename T>
void erase(const SpkKernelContext& context, const Erase& op, const Shape& shape, const T* x, T* y) {
  const size_t size = element_count(shape) * sizeof(T);
  check(cudaMemcpyAsync(y, x, size, cudaMemcpyDeviceToDevice, stream_of(context)));
  for (const auto& [start, walk, value] : op.patches(shape)) {
    launch(context, fill<T>, divide_up(walk.count, kThreads), walk, saturate<T>(value), y + start);
  }
}

template <typename T>
void rearrange(const SpkKernelContext& context, Frames frames, const Shape& order, const T* x,
               T* y) {
  OrderPiece piece{0, 0, static_cast<int64_t>(order.size()), {}};
  for (; piece.first < piece.total; piece.first += piece.count) {
    piece.count = std::min(piece.total - piece.first, OrderPiece::kMostFrames);
    std::copy_n(&order[piece.first], piece.count, piece.sources);
    const int64_t count = frames.sequences * piece.count * frames.frame;
    launch(context, gather<T>, divide_up(count, kThreads), frames, piece, x, y);
  }
}

}  // namespace

void run(const Normalize& op, const SpkKernelContext& context, const SpkCall& call) {
  with_tensors<Samples>(op, call, [&](const Shape& shape, const auto* x, void* y) {
    normalize(context, call, op.plan(shape), x, static_cast<float*>(y));
  });
}

void run(const Erase& op, const SpkKernelContext& context, const SpkCall& call) {
  with_tensors<Numbers>(op, call, [&](const Shape& shape, const auto* x, void* y) {
    erase(context, op, shape, x, like(x, y));
  });
}

void run(const SequenceRearrange& op, const SpkKernelContext& context, const SpkCall& call) {
  with_tensors<Numbers>(op, call, [&](const Shape& shape, const auto* x, void* y) {
    rearrange(context, op.frames(shape), op.order(), x, like(x, y));
  });
}

}  // namespace preprocess::cuda

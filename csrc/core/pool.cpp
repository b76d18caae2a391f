#include "core/pool.h"

#include <algorithm>
#include <cstdlib>

#include "common/arithmetic.h"
#include "common/error.h"
#include "core/pages.h"

namespace spokert {
namespace {

// AddressSanitizer sees an overrun or a stale pointer only if each tensor is its own allocation.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kReuseHostBlocks = false;
#else
constexpr bool kReuseHostBlocks = true;
#endif

constexpr size_t kCacheLine = 64;
constexpr size_t kMaxIdleBlocks = 1024;  // bounds the search for one
constexpr uint64_t kMaxIdleRuns = 64;
constexpr size_t kMaxSize = SIZE_MAX / 4;
// Retired blocks are reclaimed in batches, as waiting for the device stalls the host.
constexpr size_t kMaxRetiredBlocks = 16, kMaxRetiredBytes = size_t{64} << 20;

// Rounds up to one of four sizes in each octave, so that blocks still fit when shapes vary a
// little.
size_t capacity_for(size_t size) {
  const size_t octave = size_t{1} << (63 - __builtin_clzll(size));
  return round_up(size, std::max(octave / 4, kCacheLine));
}

[[noreturn]] void out_of_memory(size_t size) {
  Phrase::raise(SPK_EXECUTION_FAILED, {"out of memory: cannot allocate ", size >> 20, " MiB"});
}

Handle allocate_on_host(size_t size, size_t in_use) {
  void* data = nullptr;
  // Linux would promise more than it has, and kill the process when it is touched.
  if (in_use + size > host_memory_size() || posix_memalign(&data, kCacheLine, size) != 0) {
    out_of_memory(size);
  }
  prefer_huge_pages(data, size);
  return {data, std::free};
}

}  // namespace

Buffer Pool::acquire(size_t size) {
  if (size == 0) return {};
  if (size > kMaxSize) out_of_memory(size);
  size_t capacity = device_ || kReuseHostBlocks ? capacity_for(size) : size;
  if (is_frugal_) capacity = round_up(size, kCacheLine);
  const std::lock_guard lock(mutex_);
  Block* block = take_idle(capacity);
  if (!block) block = allocate(capacity);
  busy_bytes_ += block->capacity;
  if (std::exchange(block->last_run, run_) != run_) run_bytes_ += block->capacity;
  return Buffer(*block);
}

// The smallest that fits, up to twice the size; of equals, the likeliest to be in the cache.
Block* Pool::take_idle(size_t capacity) {
  auto best = idle_.end();
  size_t smallest = (is_frugal_ ? capacity : 2 * capacity) + 1;
  for (auto block = idle_.end(); block != idle_.begin() && smallest != capacity;) {
    const size_t offered = (*--block)->capacity;
    if (offered < capacity || offered >= smallest) continue;
    best = block;
    smallest = offered;
  }
  if (best == idle_.end()) return nullptr;
  Block* block = best->release();
  idle_.erase(best);
  idle_bytes_ -= block->capacity;
  return block;
}

Block* Pool::allocate(size_t capacity) {
  // So that giving a block back cannot fail.
  idle_.reserve(kMaxIdleBlocks + kMaxRetiredBlocks);
  retired_.reserve(kMaxRetiredBlocks);
  Handle memory = device_ ? allocate_on_device(capacity) : allocate_on_host(capacity, busy_bytes_);
  return new Block{*this, std::move(memory), capacity};
}

Handle Pool::allocate_on_device(size_t capacity) {
  try {
    return device_->allocate(capacity);
  } catch (const Error&) {
    if (!is_frugal_ || (idle_.empty() && retired_.empty())) throw;
  }
  reclaim_retired();
  idle_.clear();
  idle_bytes_ = 0;
  return device_->allocate(capacity);
}

void Pool::give_back(Block* block) noexcept {
  std::unique_ptr<Block> owned(block);
  const std::lock_guard lock(mutex_);
  busy_bytes_ -= block->capacity;
  if (!device_ && !kReuseHostBlocks) return;
  if (block->is_exported) {
    retire(std::move(owned));
  } else {
    idle_bytes_ += block->capacity;
    idle_.push_back(std::move(owned));
  }
  while (idle_bytes_ > allowance() || idle_.size() > kMaxIdleBlocks) free_oldest();
}

void Pool::retire(std::unique_ptr<Block> block) {
  retired_bytes_ += block->capacity;
  retired_.push_back(std::move(block));
  if (is_drained_ || retired_.size() == kMaxRetiredBlocks || retired_bytes_ >= kMaxRetiredBytes) {
    reclaim_retired();
  }
}

// DLPack does not say on which streams a consumer has used a tensor, so this waits for them all.
void Pool::reclaim_retired() {
  if (retired_.empty()) return;
  if (device_->settle() && !is_drained_) {
    for (auto& block : retired_) {
      block->is_exported = false;
      block->last_run = run_ - 1;
      idle_.push_back(std::move(block));
    }
    idle_bytes_ += retired_bytes_;
    reclaimed_bytes_ = std::min(retired_bytes_, kMaxRetiredBytes);
  }
  retired_.clear();
  retired_bytes_ = 0;
}

// Enough for runs of two shapes to alternate, and for the next batch of exported results.
size_t Pool::allowance() const {
  return 2 * std::max(run_bytes_, most_run_bytes_) + reclaimed_bytes_;
}

void Pool::free_oldest() {
  idle_bytes_ -= idle_.front()->capacity;
  idle_.erase(idle_.begin());
}

void Pool::end_run() {
  const std::lock_guard lock(mutex_);
  most_run_bytes_ = std::max(most_run_bytes_, std::exchange(run_bytes_, 0));
  ++run_;
  is_drained_ = false;
  while (!idle_.empty() && idle_.front()->last_run + kMaxIdleRuns < run_) free_oldest();
}

void Pool::drain() {
  const std::lock_guard lock(mutex_);
  is_drained_ = true;
  reclaim_retired();
  idle_.clear();
  idle_bytes_ = reclaimed_bytes_ = run_bytes_ = most_run_bytes_ = 0;
}

}  // namespace spokert

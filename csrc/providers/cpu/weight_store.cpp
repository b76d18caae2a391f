#include "providers/cpu/weight_store.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "common/arithmetic.h"

namespace spokert::cpu {

float* WeightStore::allocate(int64_t count) {
  constexpr size_t kCacheLine = 64, kHugePage = 2 << 20;
  const size_t size = round_up(count * sizeof(float), kCacheLine);
  total_ += size;
  if (size > static_cast<size_t>(end_ - next_)) {
    // Generous, since a page that is never written costs nothing.
    const size_t length = std::max(size, 2 * (total_ - size)) + 2 * kHugePage;
    void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    mappings_.emplace_back(start, [length](void* mapped) { munmap(mapped, length); });
    if (total_ >= kHugePage) madvise(start, length, MADV_HUGEPAGE);  // a hint, which may be refused
    next_ = static_cast<char*>(start) + -reinterpret_cast<uintptr_t>(start) % kHugePage;
    end_ = static_cast<char*>(start) + length;
  }
  next_ += size;
  return reinterpret_cast<float*>(next_ - size);
}

}  // namespace spokert::cpu

// What the executor asks of the kernel's virtual memory.
#pragma once

#include <cstddef>
#include <memory>

namespace spokert {

// A plan's bytes.
struct PlanBytes {
  const void* data;
  size_t size;
  bool consumable;  // whether the session may free pages that it will not read again
  std::shared_ptr<void> mapping = nullptr;  // null where the caller keeps the bytes
};

PlanBytes map_plan(const char* path);

// These two act on the pages that lie wholly in the range.
void free_pages(const void* data, size_t size);
void prefer_huge_pages(void* data, size_t size);

// The bytes of RAM and swap in this machine.
size_t host_memory_size();

}  // namespace spokert

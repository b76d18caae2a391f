// Strided copies. They know an element's size, and not its type.
#pragma once

#include "ops/strided.h"
#include "providers/cpu/thread_pool.h"

namespace spokert::cpu {

// `size` is that of one element. No element may be both read and written.
void copy_strided(ThreadPool& pool, const ops::StridedCopy& copy, size_t size, const void* from,
                  void* to);
void copy_elements(ThreadPool& pool, int64_t count, size_t size, const void* from, void* to);

// Sets each element of a view of `to`. A null `value` stands for zero.
void fill(ThreadPool& pool, const ops::View& view, size_t size, const void* value, void* to);

}  // namespace spokert::cpu

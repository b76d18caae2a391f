// The multi-tensor kernels' packing and bodies, in C++ that also runs on the host.
#pragma once

#include "spans.h"

namespace spokert {

constexpr int kThreads = 512;
constexpr int64_t kChunk = 65536;

// One launch's work: a block for each chunk. It travels as a kernel argument, so that nothing is
// allocated or copied to the device.
struct Batch {
  static constexpr int kSpans = 96, kBlocks = 320;

  Span spans[kSpans];
  int32_t chunk_of_block[kBlocks];
  uint8_t span_of_block[kBlocks];
};
static_assert(sizeof(Batch) <= 4096 - 64, "a kernel's arguments may take 4 KiB in all");

// Calls launch(batch, blocks) whenever a batch is full. A span may go on in the next one.
template <typename Launch>
void for_each_batch(const Spans& spans, Launch launch) {
  Batch batch{};
  int used = 0, blocks = 0;
  const auto flush = [&] {
    if (blocks > 0) launch(batch, blocks);
    used = blocks = 0;
  };
  for (const Span& span : spans) {
    for (int32_t chunk = 0; chunk * kChunk < span.count; ++chunk) {
      if (chunk == 0 || blocks == 0) batch.spans[used++] = span;
      batch.span_of_block[blocks] = used - 1;
      batch.chunk_of_block[blocks] = chunk;
      if (++blocks == Batch::kBlocks) flush();
    }
    if (used == Batch::kSpans) flush();
  }
  flush();
}

template <typename Operation>
SPOKERT_HOST_DEVICE void run_thread(const Batch& batch, Operation operation, int block,
                                    int thread) {
  const Span span = batch.spans[batch.span_of_block[block]];
  const int64_t begin = batch.chunk_of_block[block] * kChunk;
  operation(span, begin, span.count - begin < kChunk ? span.count : begin + kChunk, thread);
}

struct Unscale {
  float scale;
  int* found;  // Threads only ever store 1, so they need no atomics.

  SPOKERT_HOST_DEVICE void operator()(const Span& span, int64_t begin, int64_t end,
                                      int thread) const {
    if (unscale_elements(span, scale, begin + thread, end, kThreads)) *found = 1;
  }
};

// Stores aligned 16-byte words, and single bytes before and after them.
struct Zero {
  struct alignas(16) Word {
    uint32_t parts[4];
  };

  SPOKERT_HOST_DEVICE void operator()(const Span& span, int64_t begin, int64_t end,
                                      int thread) const {
    constexpr int kWord = sizeof(Word);
    char* bytes = static_cast<char*>(span.target) + begin;
    const int size = end - begin, to_boundary = -reinterpret_cast<uintptr_t>(bytes) % kWord;
    const int head = to_boundary < size ? to_boundary : size;
    const int words = (size - head) / kWord, tail = head + words * kWord;
    if (thread < head) bytes[thread] = 0;
    for (int i = thread; i < words; i += kThreads) reinterpret_cast<Word*>(bytes + head)[i] = {};
    if (tail + thread < size) bytes[tail + thread] = 0;
  }
};

}  // namespace spokert

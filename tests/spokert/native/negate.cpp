// A third party's provider, with one operator of its own.
#include <spokert/provider.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef ABI_VERSION
#define ABI_VERSION SPK_PROVIDER_ABI_VERSION
#endif

namespace {

// Accepts the node only if its two string attributes arrive in the documented form.
int accepts(void*, const SpkNode* node) {
  if (strcmp(node->domain, "custom") != 0 || node->attribute_count != 2) return 0;
  const SpkTensor &note = node->attributes[0].tensor, &notes = node->attributes[1].tensor;
  return note.rank == 1 && note.shape[0] == 4 && memcmp(note.data, "text", 4) == 0 &&
         notes.rank == 2 && notes.shape[1] == 2 && memcmp(notes.data, "a\0bc", 4) == 0;
}

SpkStatus run(void*, void*, const SpkCall* call, SpkError* error) {
  const SpkTensor& x = call->inputs[0];
  void* y;
  const SpkStatus status = call->allocate_output(call, 0, x.shape, x.rank, &y, error);
  if (status != SPK_OK) return status;
  int64_t count = 1;
  for (int axis = 0; axis < x.rank; ++axis) count *= x.shape[axis];
  for (int64_t i = 0; i < count; ++i) {
    static_cast<float*>(y)[i] = -static_cast<const float*>(x.data)[i];
  }
  return SPK_OK;
}

// A table of version 1 ends with `download`. Here a read past it faults.
const SpkProvider* trimmed(const SpkProvider& table) {
  const size_t page = sysconf(_SC_PAGESIZE), size = offsetof(SpkProvider, input_use);
  auto* pages = static_cast<char*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + page, page, PROT_NONE);
  return static_cast<SpkProvider*>(memcpy(pages + page - size, &table, size));
}

}  // namespace

const SpkProvider* spk_provider_table() {
  static const SpkProvider table = {
      ABI_VERSION,
      "NegateExecutionProvider",
      nullptr,
      accepts,
      [](void*, const SpkOption*, size_t, void**, SpkError*) -> SpkStatus { return SPK_OK; },
      [](void*) {},
      [](void*, const SpkNode*, void**, SpkError*) -> SpkStatus { return SPK_OK; },
      run,
      [](void*, void*) {},
  };
  return ABI_VERSION == 1 ? trimmed(table) : &table;
}

// Counts the calls of the TensorRT double, which is written in Python, among the driver's.
#include "gpu.h"

using namespace doubles;

extern "C" {

// Whether the call may succeed.
bool double_enter(const char* function) {
  const Entry entry(function);
  if (!gpu().has_context()) return entry.misuse("no current context", false);
  return !entry.must_fail();
}

void double_misuse(const char* function, const char* problem) {
  Entry(function).misuse(problem, 0);
}

}  // extern "C"

// How the tests set up and inspect the simulated GPU.
#include "gpu.h"

using namespace doubles;

namespace {

const char* as_lines(const std::vector<std::string>& lines) {
  static std::string text;
  text.clear();
  for (const std::string& line : lines) text += line + "\n";
  return text.c_str();
}

}  // namespace

extern "C" {

void double_reset(int count, int architecture, int driver_version, int failing_call) {
  reset();
  gpu().count = count;
  gpu().architecture = architecture;
  gpu().driver_version = driver_version;
  gpu().failing_call = failing_call;
}

const char* double_calls() { return as_lines(gpu().calls); }

const char* double_misuses() { return as_lines(gpu().misuses); }

int double_resources() {
  return static_cast<int>(gpu().memory.allocations() + gpu().objects.size()) + context_depth();
}

}  // extern "C"

#include "core/profile.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string_view>

#include "common/error.h"

namespace spokert {
namespace {

// Bounds the memory of a profile that is never ended.
constexpr size_t kMaxEvents = 1'000'000;

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    char escape[8];
    if (c < ' ' || c == '"' || c == '\\') {
      std::snprintf(escape, sizeof escape, "\\u%04x", c);
      quoted += escape;
    } else {
      quoted += static_cast<char>(c);
    }
  }
  return quoted + '"';
}

// Not printf's %f, which follows the locale.
std::string microseconds(Profile::Clock::duration span) {
  const auto nanoseconds = std::chrono::nanoseconds(span).count();
  return std::to_string(nanoseconds / 1000) + "." +
         std::to_string(1000 + nanoseconds % 1000).substr(1);
}

// Under onnxruntime's names, so that the scripts that read its profiles read these.
std::string naming_fields(const PlanNode* node) {
  if (!node) return R"("cat": "Session", "name": "model_run", "args": {})";
  return R"("cat": "Node", "name": )" + json_string(node->name + std::string("_kernel_time")) +
         R"(, "args": {"op_name": )" + json_string(node->op_type) + R"(, "provider": )" +
         json_string(node->provider) + "}";
}

}  // namespace

void Profile::start() { on_ = true; }

void Profile::record(const PlanNode* node, Clock::time_point begin, Clock::time_point end) {
  const long thread = syscall(SYS_gettid);
  const std::lock_guard lock(mutex_);
  if (on_ && events_.size() < kMaxEvents) events_.push_back({node, begin, end, thread});
}

std::string Profile::to_json(const Event& event) const {
  return "{" + naming_fields(event.node) + R"(, "ph": "X", "pid": )" + std::to_string(getpid()) +
         R"(, "tid": )" + std::to_string(event.thread) + R"(, "ts": )" +
         microseconds(event.begin - origin_) + R"(, "dur": )" +
         microseconds(event.end - event.begin) + "}";
}

void Profile::end(const char* path) {
  const std::lock_guard lock(mutex_);
  on_ = false;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path, "we"), std::fclose);
  if (file) {
    std::fputs("[", file.get());
    for (const Event& event : events_) {
      std::fprintf(file.get(), "%s\n%s", &event == events_.data() ? "" : ",",
                   to_json(event).c_str());
    }
    std::fputs("\n]\n", file.get());
  }
  if (!file || std::fflush(file.get()) != 0 || std::ferror(file.get())) {
    refuse("cannot write the profile to ", path, ": ", std::strerror(errno));
  }
  events_ = std::vector<Event>();
}

}  // namespace spokert

// Exceptions inside a library, and statuses at its boundary.
#pragma once

#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "spokert/types.h"

namespace spokert {

class Error : public std::runtime_error {
 public:
  Error(SpkStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  SpkStatus status() const { return status_; }
  Error within(const std::string& place) const { return {status_, place + ": " + what()}; }

 private:
  SpkStatus status_;
};

// A piece of a message. It is formatted only when something is thrown, and out of line, so that a
// check adds little code to a kernel.
class Phrase {
 public:
  Phrase(const char* text) : text_(text) {}
  Phrase(const std::string& text) : text_(text.c_str()) {}
  Phrase(const std::vector<int64_t>& list) : list_(&list) {}
  template <typename Integer, typename = std::enable_if_t<std::is_integral_v<Integer>>>
  Phrase(Integer number) : number_(static_cast<int64_t>(number)) {}

  [[noreturn]] static void raise(SpkStatus status, std::initializer_list<Phrase> phrases);

 private:
  const char* text_ = nullptr;
  const std::vector<int64_t>* list_ = nullptr;
  int64_t number_ = 0;
};

// Throws SPK_INVALID_ARGUMENT, with a message made of strings, integers and shapes.
template <typename... Phrases>
[[noreturn]] void refuse(const Phrases&... phrases) {
  Phrase::raise(SPK_INVALID_ARGUMENT, {phrases...});
}

// Runs the body of a C function, and turns what it throws into a status and a message.
template <typename Body>
SpkStatus guarded(SpkError* error, Body&& body) {
  const auto fail = [error](SpkStatus status, const char* message) {
    std::snprintf(error->message, sizeof error->message, "%s", message);
    return status;
  };
  try {
    body();
    return SPK_OK;
  } catch (const Error& failure) {
    return fail(failure.status(), failure.what());
  } catch (const std::bad_alloc&) {
    return fail(SPK_EXECUTION_FAILED, "out of host memory");
  } catch (const std::exception& failure) {
    return fail(SPK_EXECUTION_FAILED, failure.what());
  }
}

// The reverse: calls a C function whose last parameter is an SpkError, and throws if it fails.
template <typename Function, typename... Args>
void checked(Function function, Args... args) {
  SpkError error;
  error.message[0] = '\0';
  const SpkStatus status = function(args..., &error);
  if (status != SPK_OK) throw Error(status, error.message);
}

}  // namespace spokert

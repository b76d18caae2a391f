// A vendor's library, loaded at run time, so that a provider itself loads on a machine without it.
#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include "common/error.h"

namespace spokert {

// It is never closed: vendor libraries start threads and register exit handlers.
class Library {
 public:
  // `advice` says what to install, and ends the message if the library or a function is missing.
  Library(const char* soname, std::string advice)
      : handle_(dlopen(soname, RTLD_NOW | RTLD_LOCAL)), advice_(std::move(advice)) {
    if (!handle_) fail();
  }

  template <typename Function>
  void find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, name));
    if (!function) fail();
  }

 private:
  [[noreturn]] void fail() const {
    const char* cause = dlerror();
    Phrase::raise(SPK_PROVIDER_UNAVAILABLE, {cause ? cause : "a symbol is null", ". ", advice_});
  }

  void* handle_;
  std::string advice_;
};

}  // namespace spokert

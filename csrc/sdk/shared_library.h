// A vendor's library, loaded at run time so that a provider loads on a machine without it.
#pragma once

namespace spokert {

// It is never closed: vendor libraries start threads and register exit handlers.
class SharedLibrary {
 public:
  // `title` is what messages call it. Throws, ending with `remedy`, if it cannot be loaded.
  SharedLibrary(const char* soname, const char* title, const char* remedy);

  // Throws if the library lacks the function.
  template <typename Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(find(name));
  }

 private:
  void* find(const char* name) const;

  const char *soname_, *title_;
  void* handle_;
};

}  // namespace spokert

#include "sdk/shared_library.h"

#include <dlfcn.h>

#include "common/error.h"

namespace spokert {

SharedLibrary::SharedLibrary(const char* soname, const char* title, const char* remedy)
    : soname_(soname), title_(title), handle_(dlopen(soname, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_) return;
  Phrase::raise(SPK_PROVIDER_UNAVAILABLE, {title, " is missing (", dlerror(), "). ", remedy});
}

void* SharedLibrary::find(const char* name) const {
  if (void* symbol = dlsym(handle_, name)) return symbol;
  Phrase::raise(SPK_PROVIDER_UNAVAILABLE,
                {title_, " is too old: ", soname_, " lacks ", name, ". Upgrade it"});
}

}  // namespace spokert

// DLPack's capsules, for tensors in a device's memory. spokert/dlpack.py holds the protocol.
#pragma once

#include <Python.h>

#include <memory>
#include <utility>

#include "spokert/spokert.h"

namespace spokert::python {

// A DLDeviceType and an index.
using DlDevice = std::pair<int32_t, int32_t>;

// Another library's tensor. Its deleter is called when the last copy of this goes.
struct ForeignTensor {
  std::shared_ptr<void> owner;
  SpkTensor view;
  DlDevice device;
};

// Consumes the capsule. Throws unless the tensor is dense, and of a dtype that the executor has.
ForeignTensor import_capsule(PyObject* capsule);

// A new capsule that keeps the result alive, or null with a Python exception set.
PyObject* export_capsule(std::shared_ptr<SpkResult> result, DlDevice device, bool versioned,
                         bool is_copy);

}  // namespace spokert::python

// The Python binding. It does without torch/extension.h, which takes most of a minute to compile.
#include <pybind11/pybind11.h>

#include "gradients.h"

namespace py = pybind11;

namespace spokert {
namespace {

// The results are valid while the tuple lives.
std::vector<c10::TensorImpl*> unwrap(const py::tuple& objects, const char* name) {
  const py::object type = py::module_::import("torch").attr("Tensor");
  // Looked up once, and so not replaced by a subclass's own attribute of that name.
  const py::object descriptor = type.attr("_cdata");
  const descrgetfunc get = Py_TYPE(descriptor.ptr())->tp_descr_get;
  std::vector<c10::TensorImpl*> tensors;
  tensors.reserve(objects.size());
  for (const py::handle object : objects) {
    if (!PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()))) {
      Item{name, tensors.size()}.refuse("must be a tensor, not ", Py_TYPE(object.ptr())->tp_name);
    }
    const auto address =
        py::reinterpret_steal<py::object>(get(descriptor.ptr(), object.ptr(), nullptr));
    void* pointer = address ? PyLong_AsVoidPtr(address.ptr()) : nullptr;
    if (!pointer) throw py::error_already_set();
    tensors.push_back(static_cast<c10::TensorImpl*>(pointer));
  }
  return tensors;
}

Tensors tensors_of(const py::tuple& objects, const char* name) {
  using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  Tensors tensors;
  tensors.reserve(objects.size());
  for (c10::TensorImpl* each : unwrap(objects, name)) {
    tensors.emplace_back(Pointer::reclaim_copy(each));
  }
  return tensors;
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::invalid_argument& error) {
    const py::object type = py::module_::import("spokert.errors").attr("InvalidArgumentError");
    PyErr_SetString(type.ptr(), error.what());
  } catch (const c10::Error& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what_without_backtrace());
  }
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  py::register_local_exception_translator(translate);
  module.def("unscale_grads", [](const py::tuple& fp16, const py::tuple& fp32, float scale) {
    const Tensors sources = tensors_of(fp16, "fp16_grads"),
                  targets = tensors_of(fp32, "fp32_grads");
    const py::gil_scoped_release released;
    return unscale_grads(sources, targets, scale);
  });
  module.def("zero_grad", [](const py::tuple& parameters) {
    const Clearing clearing(unwrap(parameters, "parameters"));
    const py::gil_scoped_release released;
    clearing.run();
  });
#ifdef SPOKERT_WITH_CUDA
  module.def("gemm", [](const py::tuple& operands) {
    const Tensors matrices = tensors_of(operands, "operands");
    const py::gil_scoped_release released;
    for (size_t i = 0; i < matrices.size(); ++i) {
      check_dense(matrices[i], matrices[0].scalar_type(), {"operands", i});
    }
    gpu::gemm(matrices.at(0), matrices.at(1), matrices.at(2));
  });
#endif
}

}  // namespace spokert

// spokert._native: the C API, for Python. spokert/_native.pyi documents it.
#include <map>
#include <optional>

#include "common/error.h"
#include "python/arrays.h"
#include "python/python_provider.h"

namespace spokert::python {
namespace {

using NamedArrays = std::map<std::string, Array>;
using DeclaredType = std::pair<SpkDtype, std::optional<Shape>>;

std::vector<SpkNamedTensor> views_of(const NamedArrays& arrays) {
  std::vector<SpkNamedTensor> views;
  for (const auto& [name, array] : arrays) views.push_back({name.c_str(), view_of(array)});
  return views;
}

std::vector<SpkTensor> views_of(const std::vector<DeclaredType>& types) {
  std::vector<SpkTensor> views;
  for (const auto& [dtype, shape] : types) {
    views.push_back(shape ? spokert::view_of(dtype, *shape, nullptr)
                          : SpkTensor{dtype, SPK_DYNAMIC, nullptr, nullptr});
  }
  return views;
}

// A message may have been cut mid-character, and a damaged plan may hold any bytes.
py::object decode(const char* text) { return py::bytes(text).attr("decode")("utf-8", "replace"); }

py::object shape_of(const SpkValueInfo& value) {
  if (value.type.rank == SPK_DYNAMIC) return py::none();
  py::list shape;
  for (int32_t axis = 0; axis < value.type.rank; ++axis) {
    shape.append(py::make_tuple(value.type.shape[axis], decode(value.dimension_names[axis])));
  }
  return std::move(shape);
}

py::list to_list(const SpkValueInfo* values, size_t count) {
  py::list list;
  for (const SpkValueInfo* value = values; value != values + count; ++value) {
    list.append(py::make_tuple(decode(value->name), value->type.dtype, shape_of(*value),
                               value->has_default != 0));
  }
  return list;
}

struct Provider {
  std::shared_ptr<const SpkProvider> table;

  static Provider lasting(const SpkProvider* table) {
    return {{table, [](const SpkProvider*) {}}};
  }

  static Provider load(const std::string& path) {
    const SpkProvider* table = nullptr;
    checked(spk_provider_load, path.c_str(), &table);
    return lasting(table);
  }

  bool accepts(const std::string& domain, const std::string& op_type, int32_t version,
               const std::vector<DeclaredType>& inputs, const std::vector<DeclaredType>& outputs,
               const NamedArrays& attributes) const {
    const auto in = views_of(inputs), out = views_of(outputs);
    const auto named = views_of(attributes);
    const SpkNode node{domain.c_str(), op_type.c_str(), version,      in.data(),   in.size(),
                       out.data(),     out.size(),      named.data(), named.size()};
    return table->accepts(table->state, &node) != 0;
  }
};

using ProviderConfig = std::pair<Provider, std::map<std::string, std::string>>;

class Session {
 public:
  Session(const py::object& plan, std::vector<ProviderConfig> providers, bool consume)
      : providers_(std::move(providers)) {
    std::vector<std::vector<SpkOption>> options;
    std::vector<SpkProviderConfig> configs;
    options.reserve(providers_.size());
    for (const auto& [provider, settings] : providers_) {
      auto& views = options.emplace_back();
      for (const auto& [key, value] : settings) views.push_back({key.c_str(), value.c_str()});
      configs.push_back({provider.table.get(), views.data(), views.size()});
    }
    if (py::isinstance<py::bytes>(plan)) {
      const std::string path = py::bytes(plan);
      const py::gil_scoped_release unlocked;
      checked(spk_session_open, path.c_str(), configs.data(), configs.size(), &session_);
    } else {
      create(plan, configs, consume);
    }
  }
  ~Session() { spk_session_destroy(session_); }

  py::tuple info() const {
    const SpkPlanInfo& info = *spk_session_info(session_);
    return py::make_tuple(to_list(info.inputs, info.input_count),
                          to_list(info.outputs, info.output_count), decode(info.metadata));
  }

  void start_profiling() { checked(spk_session_start_profiling, session_); }
  void end_profiling(const std::string& path) {
    checked(spk_session_end_profiling, session_, path.c_str());
  }

  std::vector<Array> run(const NamedArrays& inputs, const std::vector<std::string>& outputs) const {
    const auto feeds = views_of(inputs);
    std::vector<const char*> names;
    for (const std::string& name : outputs) names.push_back(name.c_str());
    std::vector<SpkResult*> results(names.size());
    try {
      const py::gil_scoped_release unlocked;
      checked(spk_session_run, session_, feeds.data(), feeds.size(), names.data(), names.size(),
              results.data());
    } catch (const Error&) {
      rethrow_partition_failure();
      throw;
    }
    return adopt(results);
  }

 private:
  void create(const py::buffer& plan, const std::vector<SpkProviderConfig>& configs, bool consume) {
    plan_ = plan.request();
    if (!PyBuffer_IsContiguous(plan_.view(), 'C')) throw py::value_error("the plan has gaps");
    const py::gil_scoped_release unlocked;
    const auto call = [&](auto function) {
      checked(function, plan_.ptr, plan_.view()->len, configs.data(), configs.size(), &session_);
    };
    consume ? call(spk_session_create_consuming) : call(spk_session_create);
  }

  static std::vector<Array> adopt(const std::vector<SpkResult*>& results) {
    const auto destroy = [](void* result) { spk_result_destroy(static_cast<SpkResult*>(result)); };
    std::vector<py::capsule> owners;
    for (SpkResult* result : results) owners.emplace_back(result, +destroy);
    std::vector<Array> arrays;
    for (const py::capsule& owner : owners) {
      arrays.push_back(to_array(spk_result_tensor(owner.get_pointer<SpkResult>()), owner));
    }
    return arrays;
  }

  py::buffer_info plan_;
  std::vector<ProviderConfig> providers_;
  SpkSession* session_ = nullptr;
};

const char* exception_name(SpkStatus status) {
  switch (status) {
    case SPK_INVALID_ARGUMENT:
      return "InvalidArgumentError";
    case SPK_INVALID_PLAN:
      return "InvalidPlanError";
    case SPK_UNSUPPORTED_OPERATOR:
      return "UnsupportedOperatorError";
    case SPK_PROVIDER_UNAVAILABLE:
      return "ProviderUnavailableError";
    default:
      return "ExecutionError";
  }
}

void translate(std::exception_ptr failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    py::set_error(py::module_::import("spokert.errors").attr(exception_name(error.status())),
                  decode(error.what()));
  }
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.attr("VERSION") = SPOKERT_VERSION;
  py::register_local_exception_translator(translate);

  py::class_<Provider>(module, "Provider")
      .def_static("cpu", [] { return Provider::lasting(spk_cpu_provider()); })
      .def_static("load", &Provider::load)
      .def_static("from_python",
                  [](std::string name, std::vector<py::function> partitions) {
                    return Provider{make_python_provider(std::move(name), std::move(partitions))};
                  })
      .def_property_readonly("name", [](const Provider& self) { return self.table->name; })
      .def("accepts", &Provider::accepts);

  py::class_<Session>(module, "Session")
      .def(py::init<const py::object&, std::vector<ProviderConfig>, bool>(), py::arg("plan"),
           py::arg("providers"), py::arg("consume") = false)
      .def("info", &Session::info)
      .def("start_profiling", &Session::start_profiling)
      .def("end_profiling", &Session::end_profiling)
      .def("run", &Session::run);
}

}  // namespace spokert::python

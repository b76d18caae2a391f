#include "sdk/schema.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "common/dtypes.h"
#include "common/error.h"
#include "common/text.h"
#include "sdk/node.h"

namespace spokert {
namespace {

struct AttributeForm {
  SpkAttributeType type;
  SpkDtype dtype;
  int32_t rank;
  const char* name;
};

constexpr AttributeForm kForms[] = {
    {SPK_ATTRIBUTE_FLOAT, SPK_FLOAT32, 0, "a float"},
    {SPK_ATTRIBUTE_INT, SPK_INT64, 0, "an integer"},
    {SPK_ATTRIBUTE_STRING, SPK_UINT8, 1, "a string"},
    {SPK_ATTRIBUTE_FLOATS, SPK_FLOAT32, 1, "a list of floats"},
    {SPK_ATTRIBUTE_INTS, SPK_INT64, 1, "a list of integers"},
    {SPK_ATTRIBUTE_STRINGS, SPK_UINT8, 2, "a list of strings"},
};

std::vector<SpkDtype> members(DtypeSet set) {
  std::vector<SpkDtype> dtypes;
  for (SpkDtype dtype = 1; dtype < 32; ++dtype) {
    if (set & kAnyType & dtype_set(dtype)) dtypes.push_back(dtype);
  }
  return dtypes;
}

// The inputs or the outputs of a schema.
struct Side {
  const char* role;
  const SpkParameter* parameters;
  size_t count;

  const SpkParameter& at(size_t index) const { return parameters[std::min(index, count - 1)]; }

  void require_presence(const SpkTensor* given, size_t given_count) const {
    if (given_count > count && (count == 0 || at(count).presence != SPK_VARIADIC)) {
      refuse("it has ", given_count, " ", role, "s, and the operator has ", count);
    }
    for (size_t i = 0; i < std::max(count, given_count); ++i) {
      if (at(i).presence == SPK_OPTIONAL) continue;
      if (i >= given_count || given[i].dtype == SPK_ABSENT) {
        refuse(role, " ", quote(at(i).name), " is missing");
      }
    }
  }
};

Side inputs_of(const SpkOperator& op) { return {"input", op.inputs, op.input_count}; }
Side outputs_of(const SpkOperator& op) { return {"output", op.outputs, op.output_count}; }

class TypeVariables {
 public:
  std::vector<SpkDtype> allowed(const SpkParameter& parameter) const {
    const auto bound =
        parameter.type_variable ? bound_.find(parameter.type_variable) : bound_.end();
    return members(parameter.dtypes & (bound == bound_.end() ? kAnyType : bound->second));
  }

  void bind(const Side& side, size_t index, SpkDtype dtype) {
    if (dtype == SPK_ABSENT) return;
    const SpkParameter& parameter = side.at(index);
    const std::vector<SpkDtype> dtypes = allowed(parameter);
    if (std::find(dtypes.begin(), dtypes.end(), dtype) == dtypes.end()) {
      refuse(side.role, " ", quote(parameter.name), " has type ", dtype_name(dtype),
             ", not one of [", join(dtypes, dtype_name), "]");
    }
    if (parameter.type_variable) bound_[parameter.type_variable] = dtype_set(dtype);
  }

 private:
  std::map<std::string, DtypeSet> bound_;
};

// Checks the types, and gives each output of an unknown one the only one that it can have.
void settle_types(const SpkOperator& op, const SpkNode& node, std::vector<SpkTensor>& outputs) {
  TypeVariables variables;
  for (size_t i = 0; i < node.input_count; ++i) {
    variables.bind(inputs_of(op), i, node.inputs[i].dtype);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].dtype != SPK_OPAQUE) {
      variables.bind(outputs_of(op), i, outputs[i].dtype);
    } else if (const auto dtypes = variables.allowed(outputs_of(op).at(i)); dtypes.size() == 1) {
      outputs[i].dtype = dtypes[0];
    }
  }
}

DeclaredType declared_type(const SpkTensor* type) {
  if (!type || type->rank < SPK_DYNAMIC || (type->rank > 0 && !type->shape)) {
    refuse("the plugin inferred an output with no shape");
  }
  if (type->rank == SPK_DYNAMIC) return {type->dtype, std::nullopt};
  const Shape shape = shape_of(*type);
  for (const int64_t extent : shape) {
    if (extent < SPK_DYNAMIC) refuse("the plugin inferred the shape ", shape);
  }
  return {type->dtype, shape};
}

SpkStatus set_output(const SpkInference* inference, size_t index, const SpkTensor* type,
                     SpkError* error) {
  return guarded(error, [&] {
    auto& types = *static_cast<std::vector<DeclaredType>*>(inference->compiler);
    // The node may have left an optional output out.
    if (index < types.size() && types[index].first != SPK_ABSENT)
      types[index] = declared_type(type);
  });
}

}  // namespace

std::string name_of(const SpkOperator& op) { return std::string(op.domain) + "." + op.name; }

void require_form(const SpkAttribute& attribute, const SpkTensor& value) {
  const char *wanted = nullptr, *given = "a tensor";
  for (const AttributeForm& form : kForms) {
    if (form.type == attribute.type) wanted = form.name;
    if (form.dtype == value.dtype && form.rank == value.rank) given = form.name;
  }
  if (wanted && wanted != given) {
    refuse("attribute ", quote(attribute.name), " must be ", wanted, ", not ", given);
  }
}

CheckedNode::CheckedNode(const SpkOperator& op, const SpkNode& node)
    : op_(op),
      node_(node),
      outputs_(node.outputs, node.outputs + node.output_count),
      attributes_(node.attributes, node.attributes + node.attribute_count) {
  inputs_of(op).require_presence(node.inputs, node.input_count);
  outputs_of(op).require_presence(node.outputs, node.output_count);
  settle_types(op, node, outputs_);
  complete_attributes();
  node_.outputs = outputs_.data();
  node_.attributes = attributes_.data();
  node_.attribute_count = attributes_.size();
}

void CheckedNode::complete_attributes() {
  const std::vector<SpkAttribute> known(op_.attributes, op_.attributes + op_.attribute_count);
  for (const SpkNamedTensor& given : attributes_) {
    const auto found = std::find_if(known.begin(), known.end(), [&](const SpkAttribute& each) {
      return std::strcmp(each.name, given.name) == 0;
    });
    if (found == known.end()) {
      refuse("attribute ", quote(given.name), " is not one of [",
             join(known, [](const SpkAttribute& each) { return quote(each.name); }), "]");
    }
    require_form(*found, given.tensor);
  }
  for (const SpkAttribute& attribute : known) {
    if (Node(node_).attribute(attribute.name)) continue;
    if (attribute.presence == SPK_REQUIRED) {
      refuse("attribute ", quote(attribute.name), " is missing");
    }
    if (attribute.default_value.dtype != SPK_ABSENT) {
      attributes_.push_back({attribute.name, attribute.default_value});
    }
  }
}

std::vector<DeclaredType> CheckedNode::infer() const {
  std::vector<DeclaredType> types;
  for (const SpkTensor& output : outputs_) types.emplace_back(output.dtype, std::nullopt);
  const SpkInference inference{set_output, &types};
  if (op_.infer) checked(op_.infer, &node_, &inference);

  std::vector<SpkTensor> inferred = outputs_;
  for (size_t i = 0; i < types.size(); ++i) {
    const std::string output = "output " + quote(outputs_of(op_).at(i).name);
    const SpkDtype dtype = inferred[i].dtype = types[i].first;
    if (dtype == SPK_OPAQUE) refuse(output, " has no type; declare it in the model");
    if (outputs_[i].dtype != SPK_OPAQUE && outputs_[i].dtype != dtype) {
      refuse(output, " is declared as ", dtype_name(outputs_[i].dtype), ", but the plugin infers ",
             dtype_name(dtype));
    }
  }
  settle_types(op_, node_, inferred);
  return types;
}

}  // namespace spokert

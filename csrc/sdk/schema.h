// Holds a node to the schema of a plugin's operator, for the compiler and the executor alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/tensor.h"
#include "spokert/plugin.h"

namespace spokert {

// A dtype, and the shape if the rank is known.
using DeclaredType = std::pair<SpkDtype, std::optional<Shape>>;

// Such as "preprocess.Erase".
std::string name_of(const SpkOperator& op);

// Throws unless the tensor is in the form that SpkNode gives to this type of attribute.
void require_form(const SpkAttribute& attribute, const SpkTensor& value);

// A node that fits its schema, with the defaults filled in. It points into both.
class CheckedNode {
 public:
  // Throws, naming the input, output or attribute at fault. SPK_OPAQUE is an output's unknown type.
  CheckedNode(const SpkOperator& op, const SpkNode& node);
  CheckedNode(const CheckedNode&) = delete;
  CheckedNode& operator=(const CheckedNode&) = delete;

  const SpkNode& view() const { return node_; }
  // The outputs' types, by the schema and the operator's own inference.
  std::vector<DeclaredType> infer() const;

 private:
  void complete_attributes();

  const SpkOperator& op_;
  SpkNode node_;
  std::vector<SpkTensor> outputs_;
  std::vector<SpkNamedTensor> attributes_;
};

}  // namespace spokert

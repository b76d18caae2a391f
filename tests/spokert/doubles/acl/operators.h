// Ascend's built-in operators, as Huawei's prototypes define them.
#pragma once

#include <optional>
#include <stdexcept>

#include "objects.h"

namespace doubles::acl {

inline void require(bool holds, const std::string& rule) {
  if (!holds) throw std::invalid_argument(rule);
}

struct Tensor {
  int type, format;
  Dims dims;
  void* data;

  int64_t count() const;
  double operator[](int64_t offset) const;
  // The element at an index of a tensor to which this one broadcasts.
  double at(const Dims& index) const;
  void store(int64_t offset, double value) const;
};

struct Request {
  std::vector<Tensor> inputs;
  Attributes attributes;

  // Removes the attribute, so that what is left at the end is unknown to the operator.
  template <typename T>
  T take(const std::string& name, std::optional<T> fallback = {}) {
    const auto entry = attributes.values.extract(name);
    require(entry || fallback, "the attribute " + name + " is required");
    if (!entry) return *fallback;
    require(std::holds_alternative<T>(entry.mapped()), name + " has the wrong type");
    return std::get<T>(entry.mapped());
  }
};

// An operator's output. Its elements are asked for only when the stream gets to them.
struct Definition {
  int type, format;
  Dims dims;
  std::function<double(const Dims& index)> element;
};

// Throws std::invalid_argument if the request breaks the operator's rules.
Definition define(const std::string& type, Request& request);

// Steps to the next index in row-major order. False after the last.
bool advance(Dims& index, const Dims& dims);

}  // namespace doubles::acl

#include "providers/gpu/operators.h"

namespace spokert::gpu {

Operators all_operators() {
  Operators all;
  for (const auto family : {elementwise_operators, line_operators, movement_operators,
                            product_operators, shape_operators, window_operators}) {
    for (const Operator<Device>& row : family()) all.push_back(row);
  }
  return all;
}

}  // namespace spokert::gpu

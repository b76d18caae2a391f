// Loads plugins, and checks their tables, so that nothing else has to.
#pragma once

#include <string>
#include <vector>

#include "spokert/plugin.h"

namespace spokert {

const SpkPlugin& load_plugin(const std::string& path);

// Throws if a table is malformed, or two of them define one operator.
std::vector<const SpkOperator*> operators_of(const std::vector<const SpkPlugin*>& plugins);

}  // namespace spokert

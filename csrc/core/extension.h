// Puts a provider and plugins' kernels for it behind one table, so that the executor sees one
// device: values pass between the two with no copy and no wait.
#pragma once

#include <vector>

#include "spokert/plugin.h"

namespace spokert {

// The table lasts as long as the process, because results on a device outlive their sessions.
const SpkProvider& extend(const SpkProvider& provider,
                          const std::vector<const SpkPlugin*>& plugins);

}  // namespace spokert

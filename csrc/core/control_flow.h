// ONNX's If and Loop. The plan's reader has checked that their bodies fit them.
#pragma once

#include "core/runner.h"

namespace spokert {

void run_if(const Step& step, Runner& runner);
void run_loop(const Step& step, Runner& runner);

}  // namespace spokert

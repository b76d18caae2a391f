// An activation function. Device code includes this too, so it includes nothing.
#pragma once

namespace spokert {

struct Activation {
  enum Kind {
    kNone,
    kClip,
    kLeakyRelu,
    kSigmoid,
    kTanh,
    kGelu,
    kGeluTanh,
    kHardSigmoid,
    kHardSwish,
    kSwish,
    kErf,
    kExp
  };
  Kind kind;
  float alpha, beta;  // ONNX's; for kClip, the bounds
};

}  // namespace spokert

#include "core/loan.h"

#include "common/error.h"

namespace spokert {

Loan::~Loan() {
  if (!has_ended_) device_.settle();
}

Handle Loan::share() {
  if (Handle held = shares_.lock()) return held;
  Handle first(this, [](Loan* loan) { loan->mark_last_read(); });
  shares_ = first;
  return first;
}

// It runs in a destructor. Where it fails, `end` marks a later moment, or reports the failure.
void Loan::mark_last_read() noexcept {
  last_read_.reset();
  SpkError ignored;
  guarded(&ignored, [&] { last_read_ = device_.record(); });
}

void Loan::end() {
  device_.wait(last_read_ ? last_read_ : device_.record());
  has_ended_ = true;
}

}  // namespace spokert

// The inputs that a caller lends to one run in a device's memory.
#pragma once

#include "core/device.h"

namespace spokert {

// The device reads them some time after their last reader is queued. Waiting for that moment, and
// not for the whole run, lets the caller free or overwrite them while the rest is still queued.
class Loan {
 public:
  explicit Loan(const Device& device) : device_(device) {}
  // After a failure, waits for whatever may have been queued.
  ~Loan();
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  // For each value that refers to the inputs to hold. All must be dropped before the loan ends.
  Handle share();
  // Blocks until the device has finished with the inputs.
  void end();

 private:
  void mark_last_read() noexcept;

  const Device& device_;
  std::weak_ptr<void> shares_;
  Handle last_read_;
  bool has_ended_ = false;
};

}  // namespace spokert

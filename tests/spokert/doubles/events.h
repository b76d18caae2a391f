// Events, and order between the streams of the simulated GPU.
//
// A stream does only the work that something waits for, so a missing wait gives a wrong result.
#pragma once

#include "gpu.h"

namespace doubles {

// A point in a stream's queue.
struct Mark {
  Stream* stream;
  bool is_reached = false;
};

struct Event : Object {
  std::shared_ptr<Mark> mark;  // null until it is recorded
};

std::shared_ptr<Mark> record(Stream& stream);
void queue_wait(Stream& stream, const std::shared_ptr<Mark>& mark);
// Does the work before the mark, and no more.
void reach(Mark& mark);
void finish_all_streams();

// Null for a bad handle. The handles below 3 all stand for the default stream.
Stream* any_stream(const void* handle);

}  // namespace doubles

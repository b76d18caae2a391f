#include "common/error.h"

#include "common/text.h"

namespace spokert {

void Phrase::raise(SpkStatus status, std::initializer_list<Phrase> phrases) {
  const auto number = [](int64_t n) { return std::to_string(n); };
  std::string message;
  for (const Phrase& phrase : phrases) {
    if (phrase.text_) {
      message += phrase.text_;
    } else {
      message += phrase.list_ ? "[" + join(*phrase.list_, number) + "]" : number(phrase.number_);
    }
  }
  throw Error(status, message);
}

}  // namespace spokert

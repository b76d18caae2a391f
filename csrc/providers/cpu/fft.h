// The discrete Fourier transform of any length, in O(n log n).
#pragma once

#include <cstdint>
#include <vector>

namespace spokert::cpu {

// std::complex brings in the streams, and a library call for each product.
struct Complex {
  double re, im;
};

class Fft {
 public:
  explicit Fft(int64_t length);  // at least 1

  int64_t buffer_size() const { return 2 * size_; }
  // Replaces the first `length` numbers of the buffer by their forward transform, and uses the
  // rest as working memory. Several threads may call it, each with its own buffer.
  void transform(Complex* buffer) const;

 private:
  void transform_smooth(Complex* buffer) const;

  int64_t length_;
  int64_t size_;  // of the transform that is really computed, which has only small prime factors
  std::vector<Complex> roots_;
  std::vector<Complex> chirp_, chirp_spectrum_;  // empty if `size_` is `length_`
};

}  // namespace spokert::cpu

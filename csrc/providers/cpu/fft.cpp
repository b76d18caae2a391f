// Stockham's algorithm, which needs no bit reversal, for lengths whose prime factors are 2, 3
// and 5. Bluestein's turns any other length into a convolution of such a length.
#include "providers/cpu/fft.h"

#include <algorithm>
#include <cmath>

namespace spokert::cpu {
namespace {

Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
Complex operator*(Complex a, double b) { return {a.re * b, a.im * b}; }
Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
Complex conjugate(Complex a) { return {a.re, -a.im}; }
Complex times_i(Complex a) { return {-a.im, a.re}; }

// exp(-2 pi i k / n)
Complex root_of_unity(int64_t k, int64_t n) {
  const double angle = -2 * M_PI * static_cast<double>(k) / static_cast<double>(n);
  return {std::cos(angle), std::sin(angle)};
}

bool is_smooth(int64_t n) {
  for (const int64_t prime : {2, 3, 5}) {
    while (n % prime == 0) n /= prime;
  }
  return n == 1;
}

int64_t transform_size(int64_t length) {
  if (is_smooth(length)) return length;
  int64_t size = 2 * length - 1;
  while (!is_smooth(size)) ++size;
  return size;
}

// Transforms of 2 to 5 numbers, in place.
void butterfly(Complex (&x)[2]) {
  const Complex difference = x[0] - x[1];
  x[0] = x[0] + x[1];
  x[1] = difference;
}

void butterfly(Complex (&x)[3]) {
  const Complex sum = x[1] + x[2];
  const Complex even = x[0] - sum * 0.5, odd = times_i(x[1] - x[2]) * std::sqrt(0.75);
  x[0] = x[0] + sum;
  x[1] = even - odd;
  x[2] = even + odd;
}

void butterfly(Complex (&x)[4]) {
  const Complex even_sum = x[0] + x[2], even = x[0] - x[2];
  const Complex odd_sum = x[1] + x[3], odd = times_i(x[1] - x[3]);
  x[0] = even_sum + odd_sum;
  x[1] = even - odd;
  x[2] = even_sum - odd_sum;
  x[3] = even + odd;
}

void butterfly(Complex (&x)[5]) {
  const double cos1 = std::cos(0.4 * M_PI), sin1 = std::sin(0.4 * M_PI);
  const double cos2 = std::cos(0.8 * M_PI), sin2 = std::sin(0.8 * M_PI);
  const Complex sum1 = x[1] + x[4], turn1 = times_i(x[1] - x[4]);
  const Complex sum2 = x[2] + x[3], turn2 = times_i(x[2] - x[3]);
  const Complex even1 = x[0] + sum1 * cos1 + sum2 * cos2, odd1 = turn1 * sin1 + turn2 * sin2;
  const Complex even2 = x[0] + sum1 * cos2 + sum2 * cos1, odd2 = turn1 * sin2 - turn2 * sin1;
  x[0] = x[0] + sum1 + sum2;
  x[1] = even1 - odd1;
  x[2] = even2 - odd2;
  x[3] = even2 + odd2;
  x[4] = even1 + odd1;
}

// Splits each of `count` interleaved transforms of this length into kRadix shorter ones.
template <int64_t kRadix>
int64_t split(const Complex* x, Complex* y, int64_t length, int64_t count, const Complex* roots) {
  const int64_t part = length / kRadix;
  for (int64_t step = 0; step < part; ++step) {
    for (int64_t i = 0; i < count; ++i) {
      Complex values[kRadix];
#pragma GCC unroll 5
      for (int64_t k = 0; k < kRadix; ++k) values[k] = x[(k * part + step) * count + i];
      butterfly(values);
      y[step * kRadix * count + i] = values[0];
#pragma GCC unroll 5
      for (int64_t k = 1; k < kRadix; ++k) {
        y[(step * kRadix + k) * count + i] = values[k] * roots[step * k * count];
      }
    }
  }
  return part;
}

}  // namespace

Fft::Fft(int64_t length) : length_(length) {
  // The allocation comes first, so that an absurd length fails before the search for a size.
  roots_.reserve(length);
  size_ = transform_size(length);
  for (int64_t k = 0; k < size_; ++k) roots_.push_back(root_of_unity(k, size_));
  if (size_ == length) return;

  chirp_spectrum_.resize(buffer_size());
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
    chirp_.push_back(root_of_unity(square, 2 * length));
    chirp_spectrum_[k] = chirp_spectrum_[(size_ - k) % size_] =
        conjugate(chirp_[k]) * (1 / static_cast<double>(size_));
  }
  transform_smooth(chirp_spectrum_.data());
}

void Fft::transform_smooth(Complex* buffer) const {
  Complex *x = buffer, *y = buffer + size_;
  for (int64_t length = size_; length > 1; std::swap(x, y)) {
    const auto pass = length % 4 == 0   ? split<4>
                      : length % 2 == 0 ? split<2>
                      : length % 3 == 0 ? split<3>
                                        : split<5>;
    length = pass(x, y, length, size_ / length, roots_.data());
  }
  if (x != buffer) std::copy_n(x, size_, buffer);
}

void Fft::transform(Complex* buffer) const {
  if (chirp_.empty()) return transform_smooth(buffer);
  for (int64_t k = 0; k < length_; ++k) buffer[k] = buffer[k] * chirp_[k];
  std::fill(buffer + length_, buffer + size_, Complex{});
  transform_smooth(buffer);
  // The inverse transform is the forward one between two conjugations.
  for (int64_t k = 0; k < size_; ++k) buffer[k] = conjugate(buffer[k] * chirp_spectrum_[k]);
  transform_smooth(buffer);
  for (int64_t k = 0; k < length_; ++k) buffer[k] = conjugate(buffer[k]) * chirp_[k];
}

}  // namespace spokert::cpu

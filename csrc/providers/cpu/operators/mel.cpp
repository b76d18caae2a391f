// MelWeightMatrix: a bank of triangular filters, evenly spaced on the mel scale.
#include <algorithm>
#include <cmath>

#include "providers/cpu/convert.h"
#include "providers/cpu/device.h"

namespace spokert::cpu {
namespace {

// The mel scale without its constant factor, which cancels.
constexpr double kCornerHertz = 700;
double to_mel(double hertz) { return std::log1p(hertz / kCornerHertz); }
double to_hertz(double mel) { return kCornerHertz * std::expm1(mel); }

class FilterBank {
 public:
  explicit FilterBank(const Call& call)
      : filters_(call.integer(0)), dft_length_(call.integer(1)), sample_rate_(call.integer(2)) {
    if (filters_ < 0 || dft_length_ < 0 || sample_rate_ < 1) {
      refuse("num_mel_bins and dft_length must not be negative, and sample_rate must be positive");
    }
    const auto lower = scalar_as<double>(call, 3, "lower_edge_hertz");
    const auto upper = scalar_as<double>(call, 4, "upper_edge_hertz");
    if (!(0 <= lower && lower <= upper)) {
      refuse("lower_edge_hertz must lie between zero and upper_edge_hertz");
    }
    lowest_mel_ = to_mel(lower);
    mel_step_ = (to_mel(upper) - lowest_mel_) / (static_cast<double>(filters_) + 2);
  }

  Shape shape() const { return {bins(), filters_}; }

  void write(double* weights) const {
    std::fill_n(weights, bins() * filters_, 0.0);
    for (int64_t filter = 0; filter < filters_; ++filter) {
      const int64_t left = corner(filter), peak = corner(filter + 1), right = corner(filter + 2);
      if (peak == bins()) refuse_upper_edge();
      double* column = weights + filter;
      for (int64_t bin = left; bin < peak; ++bin) column[bin * filters_] = slope(left, bin, peak);
      for (int64_t bin = peak; bin < right; ++bin) column[bin * filters_] = slope(right, bin, peak);
      column[peak * filters_] = 1;
    }
  }

 private:
  int64_t bins() const { return dft_length_ / 2 + 1; }

  static double slope(int64_t foot, int64_t bin, int64_t peak) {
    return std::fabs(static_cast<double>(bin - foot) / static_cast<double>(peak - foot));
  }

  // The bin in which one filter begins, the one before it peaks, and the one before that ends.
  int64_t corner(int64_t index) const {
    const double hertz = to_hertz(lowest_mel_ + static_cast<double>(index) * mel_step_);
    const double bin = std::floor(static_cast<double>(dft_length_ + 1) * hertz / sample_rate_);
    if (!(bin <= bins())) refuse_upper_edge();
    return static_cast<int64_t>(bin);
  }

  [[noreturn]] void refuse_upper_edge() const {
    refuse("upper_edge_hertz must be at most half the sample rate of ", sample_rate_);
  }

  int64_t filters_, dft_length_, sample_rate_;
  double lowest_mel_, mel_step_;
};

Kernel mel_weight_matrix(Device&, const Node& node) {
  return [dtype = node.output(0).dtype](const Call& call) {
    const FilterBank bank(call);
    write_output(call, bank.shape(), dtype, SPK_FLOAT64,
                 [&](void* weights) { bank.write(static_cast<double*>(weights)); });
  };
}

}  // namespace

Operators mel_operators() {
  return {{{"MelWeightMatrix", 17, 17, "i i i r r -> T", kNumbers}, mel_weight_matrix}};
}

}  // namespace spokert::cpu

// An ensemble of decision trees, in the one form to which the compiler brings ONNX's three.
//
// The attributes are lists. A branch has an entry in each of `features`, `modes`, `thresholds`,
// `missing_is_true`, `if_true` and `if_false`. A child or a root is the index of a branch, or the
// bitwise complement of that of a leaf. Branch i tests membership in `members` from
// `member_starts[i]` up to `member_starts[i + 1]`, and `leaf_starts` divides `targets` and
// `weights` among the leaves in the same way.
#include <algorithm>
#include <cmath>
#include <memory>

#include "providers/cpu/device.h"
#include "providers/cpu/scalar.h"

namespace spokert::cpu {
namespace {

// Both are numbered as ONNX's TreeEnsemble numbers them.
enum Mode : uint8_t { kAtMost, kBelow, kAtLeast, kAbove, kEqual, kUnequal, kMember };
enum Aggregate { kAverage, kSum, kMinimum, kMaximum };

// So many rows pass through a tree while it is in the cache.
constexpr int64_t kRowsAtOnce = 512;
// A row goes down so many trees together. Their loads overlap, and no choice is a jump to predict.
constexpr size_t kTreesAtOnce = 8;

void require_valid(bool condition, const char* what) {
  if (!condition) refuse("the trees are not valid: ", what);
}

void require_starts(const std::vector<int32_t>& starts, size_t total) {
  require_valid(!starts.empty() && starts.front() == 0 && size_t(starts.back()) == total &&
                    std::is_sorted(starts.begin(), starts.end()),
                "a list of starts does not divide its elements");
}

class Forest {
 public:
  explicit Forest(const Node& node)
      : target_count_(node.integer("target_count")),
        aggregate_(node.integer("aggregate")),
        roots_(node.list<int32_t>("roots")),
        member_starts_(node.list<int32_t>("member_starts")),
        leaf_starts_(node.list<int32_t>("leaf_starts")),
        targets_(node.list<int32_t>("targets")),
        members_(node.list<double>("members")),
        weights_(node.list<double>("weights")) {
    require_valid(aggregate_ >= kAverage && aggregate_ <= kMaximum, "the aggregate is unknown");
    require_valid(target_count_ > 0, "there is no target");
    require_valid(targets_.size() == weights_.size(), "each weight needs a target");
    for (const int32_t target : targets_) {
      require_valid(target >= 0 && target < target_count_, "a target is out of range");
    }
    require_starts(leaf_starts_, weights_.size());
    require_starts(member_starts_, members_.size());
    read_branches(node);
    for (const int32_t root : roots_) require_node(root);
    require_no_cycle();
    simplify_comparisons();
  }

  template <typename T>
  void run(ThreadPool& pool, const Call& call) const {
    const Shape shape = call.shape(0);
    if (shape.size() != 2 || shape[1] < feature_count_) {
      refuse("the input has shape ", shape, ", but the trees need rows of ", feature_count_,
             " features");
    }
    double* y = call.output<double>(0, {shape[0], target_count_});
    if (!y) return;
    const int64_t cost = 64 * static_cast<int64_t>(roots_.size()) + 1;
    pool.for_ranges(shape[0], cost, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += kRowsAtOnce) {
        score(call.input<T>(0) + row * shape[1], std::min(kRowsAtOnce, end - row), shape[1],
              y + row * target_count_);
      }
    });
  }

 private:
  struct Branch {
    double threshold;
    int32_t feature, children[2];  // if false, and if true
    Mode mode;
    bool missing_is_true;
  };

  void read_branches(const Node& node) {
    const auto features = node.list<int32_t>("features");
    const auto if_true = node.list<int32_t>("if_true"), if_false = node.list<int32_t>("if_false");
    const auto modes = node.list<uint8_t>("modes"), missing = node.list<uint8_t>("missing_is_true");
    const auto thresholds = node.list<double>("thresholds");
    for (const size_t size : {if_true.size(), if_false.size(), modes.size(), missing.size(),
                              thresholds.size(), member_starts_.size() - 1}) {
      require_valid(size == features.size(), "the branches' lists differ in length");
    }
    for (size_t i = 0; i < features.size(); ++i) {
      require_valid(features[i] >= 0, "a feature is negative");
      require_valid(modes[i] <= kMember, "a mode is unknown");
      feature_count_ = std::max(feature_count_, int64_t{features[i]} + 1);
      branches_.push_back(
          {thresholds[i], features[i], {if_false[i], if_true[i]}, Mode(modes[i]), missing[i] != 0});
    }
    for (const Branch& branch : branches_) {
      for (const int32_t child : branch.children) require_node(child);
    }
  }

  void require_node(int32_t index) const {
    require_valid(
        index >= 0 ? size_t(index) < branches_.size() : size_t(~index) + 1 < leaf_starts_.size(),
        "a node is out of range");
  }

  // Takes away branches that have no parent left. Those of a cycle would remain.
  void require_no_cycle() const {
    std::vector<int64_t> parents(branches_.size()), orphans;
    for (const Branch& branch : branches_) {
      for (const int32_t child : branch.children) {
        if (child >= 0) ++parents[child];
      }
    }
    for (size_t i = 0; i < parents.size(); ++i) {
      if (parents[i] == 0) orphans.push_back(i);
    }
    for (size_t next = 0; next < orphans.size(); ++next) {
      for (const int32_t child : branches_[orphans[next]].children) {
        if (child >= 0 && --parents[child] == 0) orphans.push_back(child);
      }
    }
    require_valid(orphans.size() == branches_.size(), "a branch leads back to itself");
  }

  // If every branch is an inequality, turns each into the same one.
  void simplify_comparisons() {
    const auto is_inequality = [](const Branch& branch) { return branch.mode <= kAbove; };
    is_simple_ =
        !branches_.empty() && std::all_of(branches_.begin(), branches_.end(), is_inequality);
    if (!is_simple_) return;
    for (Branch& branch : branches_) {
      if (branch.mode >= kAtLeast && !std::isnan(branch.threshold)) {
        std::swap(branch.children[0], branch.children[1]);
        branch.missing_is_true = !branch.missing_is_true;
      }
      if (branch.mode == kBelow || branch.mode == kAtLeast) {
        // Nothing is below -inf, and nothing is at most NaN.
        branch.threshold =
            branch.threshold == -INFINITY ? NAN : std::nextafter(branch.threshold, -INFINITY);
      }
      branch.mode = kAtMost;
    }
  }

  // Takes each of kTreesAtOnce nodes down to a leaf, in a simple forest and for a row with no NaN.
  template <typename T>
  void descend_together(const T* x, int32_t* nodes) const {
    const Branch* branches = branches_.data();
    int64_t at[kTreesAtOnce], all_leaves;
    std::copy_n(nodes, kTreesAtOnce, at);
    do {
      all_leaves = -1;
#pragma GCC unroll 8
      for (int64_t& node : at) {
        const int64_t is_leaf = node >> 63;  // One that has arrived reads branch 0, to no effect.
        const Branch& branch = branches[node & ~is_leaf];
        const int64_t child = branch.children[x[branch.feature] <= branch.threshold];
        node = (node & is_leaf) | (child & ~is_leaf);
        all_leaves &= node;
      }
    } while (all_leaves >= 0);
    std::copy_n(at, kTreesAtOnce, nodes);
  }

  bool holds(int32_t index, double x) const {
    const Branch& branch = branches_[index];
    if (std::isnan(x)) return branch.missing_is_true || branch.mode == kUnequal;
    if (branch.mode == kAtMost) return x <= branch.threshold;  // by far the most common
    switch (branch.mode) {
      case kBelow:
        return x < branch.threshold;
      case kAtLeast:
        return x >= branch.threshold;
      case kAbove:
        return x > branch.threshold;
      case kEqual:
        return x == branch.threshold;
      case kUnequal:
        return x != branch.threshold;
      default:
        const auto last = members_.begin() + member_starts_[index + 1];
        return std::find(members_.begin() + member_starts_[index], last, x) != last;
    }
  }

  void add_leaf(int32_t leaf, double* scores) const {
    for (int32_t i = leaf_starts_[leaf]; i < leaf_starts_[leaf + 1]; ++i) {
      double& score = scores[targets_[i]];
      score = aggregate_ == kMinimum   ? std::fmin(score, weights_[i])
              : aggregate_ == kMaximum ? std::fmax(score, weights_[i])
                                       : score + weights_[i];
    }
  }

  template <typename T>
  void score(const T* x, int64_t rows, int64_t width, double* y) const {
    // Until a leaf gives a target a weight, its minimum or maximum is NaN.
    const bool is_extreme = aggregate_ == kMinimum || aggregate_ == kMaximum;
    double* const end = y + rows * target_count_;
    std::fill(y, end, is_extreme ? NAN : 0.0);
    bool is_quick[kRowsAtOnce];
    for (int64_t row = 0; row < rows; ++row) {
      const T* own = x + row * width;
      is_quick[row] = is_simple_ && std::none_of(own, own + feature_count_, is_nan<T>);
    }
    for (size_t first = 0; first < roots_.size(); first += kTreesAtOnce) {
      const size_t trees = std::min(kTreesAtOnce, roots_.size() - first);
      for (int64_t row = 0; row < rows; ++row) {
        const T* own = x + row * width;
        int32_t nodes[kTreesAtOnce];
        for (size_t i = 0; i < kTreesAtOnce; ++i) nodes[i] = i < trees ? roots_[first + i] : -1;
        if (is_quick[row]) descend_together(own, nodes);
        for (size_t i = 0; i < trees; ++i) {
          int32_t at = nodes[i];
          while (at >= 0) at = branches_[at].children[holds(at, own[branches_[at].feature])];
          add_leaf(~at, y + row * target_count_);
        }
      }
    }
    if (is_extreme) std::replace_if(y, end, [](double v) { return std::isnan(v); }, 0.0);
    if (aggregate_ == kAverage && !roots_.empty()) {
      std::for_each(y, end, [&](double& sum) { sum /= static_cast<double>(roots_.size()); });
    }
  }

  int64_t target_count_, aggregate_, feature_count_ = 0;
  std::vector<int32_t> roots_, member_starts_, leaf_starts_, targets_;
  std::vector<double> members_, weights_;
  std::vector<Branch> branches_;
  bool is_simple_ = false;
};

template <typename T>
Kernel tree_ensemble(Device& device, const Node& node) {
  return [&device, forest = std::make_shared<const Forest>(node)](const Call& call) {
    forest->run<T>(device.pool, call);
  };
}

}  // namespace

Operators trees_operators() {
  return {
      {{"spokert.TreeEnsemble", 1, 1, "f -> T", kFloat64}, tree_ensemble<float>},
      {{"spokert.TreeEnsemble", 1, 1, "T -> T", kFloat64}, tree_ensemble<double>},
  };
}

}  // namespace spokert::cpu

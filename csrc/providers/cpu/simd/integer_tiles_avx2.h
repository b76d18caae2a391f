// A tile of an integer product for AVX2, whose only product of bytes, vpmaddubsw, gives 16 bits.
//
// Whatever the activations are, such a sum is exact if its positive weights add up to at most 128
// and its negative ones to at least -128. Trained weights are mostly small, so this often holds for
// a whole run of steps, which then needs only one widening. The few weights that break the rule are
// spilled when the panel is packed, and are multiplied on their own.
#pragma once

#include <immintrin.h>

#include "providers/cpu/simd/integer_kernels.h"
#include "providers/cpu/simd/vector.h"

namespace spokert::cpu::simd {
namespace {

constexpr bool kTakesSigned = false;
constexpr int kIntegerVectors = 2;

using Shorts = int16_t __attribute__((vector_size(sizeof(Vector))));
using Weights = int8_t __attribute__((vector_size(sizeof(Vector))));

SPK_INLINE Shorts pair_sums(Bits a, Weights b) {
  return Shorts(_mm256_maddubs_epi16(__m256i(a), __m256i(b)));
}
SPK_INLINE Bits widened(Shorts sums) {
  return Bits(_mm256_madd_epi16(__m256i(sums), _mm256_set1_epi16(1)));
}

// How far the weights of each 16-bit sum can take it in either direction, for activations of 1.
struct Reach {
  Shorts up, down;

  SPK_INLINE Reach with(Weights b) const {
    const Bits ones = Bits{} + 0x01010101;
    return {up + pair_sums(ones, b > 0 ? b : 0), down - pair_sums(ones, b < 0 ? b : 0)};
  }
  SPK_INLINE bool is_safe() const {
    return !_mm256_movemask_epi8(__m256i((up > down ? up : down) > INT16_MAX / UINT8_MAX));
  }
};

// Counts the spills that runs of this length need. It also makes them, unless `spills` is null.
int64_t spill(int8_t* weights, int64_t steps, int64_t run, Spill* spills) {
  int64_t count = 0;
  for (int32_t v = 0; v < kIntegerVectors; ++v) {
    Reach reach{};
    for (int32_t step = 0; step < steps; ++step) {
      Weights& stored = reinterpret_cast<Weights*>(weights)[step * kIntegerVectors + v];
      Weights kept = stored;
      const auto take_out = [&](Weights part) {
        kept ^= part;
        if (spills) {
          stored = kept;
          spills[count] = {{}, step, v * int32_t{kLanes}};
          __builtin_memcpy(spills[count].weights, &part, sizeof part);
        }
        ++count;
      };
      if ((step & (run - 1)) == 0) reach = Reach{};
      if (!reach.with(kept).is_safe()) {
        // Without its neighbour, any weight is safe.
        if (!Reach{}.with(kept).is_safe()) take_out(Weights(Shorts(kept) & 0xff));
        if (!reach.with(kept).is_safe()) take_out(kept);
      }
      reach = reach.with(kept);
    }
  }
  return count;
}

void prevent_overflow(IntegerPanel& panel, int64_t steps, Spill* spills) {
  // In instructions: each step has a product and a sum, and each run has one more.
  constexpr int64_t kSpillCost = 3, kLongestRun = 8;
  int64_t least_cost = INT64_MAX;
  for (int64_t run = 1; run <= kLongestRun; run *= 2) {
    const int64_t cost = kIntegerVectors * (steps / run + steps % run) +
                         kSpillCost * spill(panel.weights, steps, run, nullptr);
    if (cost >= least_cost) break;
    least_cost = cost;
    panel.run = run;
  }
  panel.spills = spills;
  panel.spill_count = spill(panel.weights, steps, panel.run, spills);
}

constexpr auto kPreventOverflow = prevent_overflow;

// Adds the first `steps`, which are whole runs. The 16-bit sums fill the registers, so the 32-bit
// ones are in memory.
template <int kRows, int kRun>
SPK_INLINE void add_runs(const uint8_t* const* rows, const int8_t* weights, int64_t steps,
                         uintptr_t prefetch, uintptr_t stride, Bits* sums) {
  const uint8_t* a[kRows];
  SPK_UNROLL for (int r = 0; r < kRows; ++r) a[r] = rows[r] + steps * kStep;
  const auto* b = reinterpret_cast<const Weights*>(weights);
  for (int64_t k = -steps * kStep; k < 0; k += kRun * kStep) {
    Shorts tile[kRows][kIntegerVectors];
    SPK_UNROLL for (int step = 0; step < kRun; ++step, b += kIntegerVectors) {
      if (step % 2 == 0) {
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
        prefetch += 2 * stride;
      }
      const Weights columns[kIntegerVectors] = {b[0], b[1]};
      SPK_UNROLL for (int r = 0; r < kRows; ++r) {
        const Bits factor = splat_word(a[r] + k + step * kStep);
        SPK_UNROLL for (int v = 0; v < kIntegerVectors; ++v) {
          // In assembly, for the reason that `accumulate` in products.h is.
          Shorts sum, product;
          if (step == 0) {
            asm volatile("vpmaddubsw %2, %1, %0" : "=x"(sum) : "x"(factor), "x"(columns[v]));
          } else {
            sum = tile[r][v];
            asm volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                         : "+x"(sum), "=x"(product)
                         : "x"(factor), "x"(columns[v]));
          }
          tile[r][v] = sum;
        }
      }
    }
    static const Shorts kOnes = Shorts{} + 1;
    Shorts ones;
    asm("" : "+r"(sums));  // or GCC would keep each sum's address on the stack
    asm volatile("vmovdqa %1, %0" : "=x"(ones) : "m"(kOnes));
    SPK_UNROLL for (int r = 0; r < kRows; ++r) {
      SPK_UNROLL for (int v = 0; v < kIntegerVectors; ++v) {
        Shorts sum = tile[r][v];
        asm volatile("vpmaddwd %2, %1, %1; vpaddd %0, %1, %1; vmovdqa %1, %0"
                     : "+m"(sums[r * kIntegerVectors + v]), "+x"(sum)
                     : "x"(ones));
      }
    }
  }
}

// Adds one vector's steps from `first` on, and then its spills, widening each product at once.
// Returns the next vector's spills.
template <int kRows>
SPK_INLINE const Spill* add_single_steps(const uint8_t* const* rows, const IntegerPanel& panel,
                                         int vector, int64_t first, int64_t steps,
                                         const Spill* spill, uintptr_t prefetch, uintptr_t stride,
                                         Bits* sums) {
  const Spill* const end = panel.spills + panel.spill_count;
  const auto has_spill = [&] { return spill != end && spill->column == vector * kLanes; };
  if (first == steps && !has_spill()) return spill;
  const uint8_t* a[kRows];
  Bits tile[kRows];
  SPK_UNROLL for (int r = 0; r < kRows; ++r) a[r] = rows[r], tile[r] = sums[r * kIntegerVectors];
  const auto add = [&](int64_t k, const int8_t* weights) __attribute__((always_inline)) {
    Weights b;
    __builtin_memcpy(&b, weights, sizeof b);
    SPK_UNROLL for (int r = 0; r < kRows; ++r) {
      tile[r] += widened(pair_sums(splat_word(a[r] + k), b));
      asm("" : "+x"(tile[r]));  // or GCC would copy each sum to another register
    }
  };
  const int8_t* weights = panel.weights + vector * sizeof(Weights);
  for (int64_t k = first * kStep; k < steps * kStep; k += kStep, prefetch += stride) {
    __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
    add(k, weights + k * kIntegerVectors * kLanes);
  }
  for (; has_spill(); ++spill) add(spill->step * kStep, spill->weights);
  SPK_UNROLL for (int r = 0; r < kRows; ++r) sums[r * kIntegerVectors] = tile[r];
  return spill;
}

// sums[row, vector] += the tile's products. `prefetch` covers the next panel, `stride` at a step.
template <int kRows>
void add_products(const uint8_t* const* rows, const IntegerPanel& panel, int64_t steps,
                  uintptr_t prefetch, uintptr_t stride, Bits* sums) {
  const int64_t whole = panel.run == 1 ? 0 : steps & -panel.run;
  if (panel.run == 8) add_runs<kRows, 8>(rows, panel.weights, whole, prefetch, stride, sums);
  if (panel.run == 4) add_runs<kRows, 4>(rows, panel.weights, whole, prefetch, stride, sums);
  if (panel.run == 2) add_runs<kRows, 2>(rows, panel.weights, whole, prefetch, stride, sums);
  const Spill* spill = panel.spills;
  for (int v = 0; v < kIntegerVectors; ++v) {
    spill =
        add_single_steps<kRows>(rows, panel, v, whole, steps, spill, prefetch, stride, sums + v);
  }
}

}  // namespace
}  // namespace spokert::cpu::simd

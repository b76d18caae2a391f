#include "providers/cpu/order.h"

#include <algorithm>
#include <cstring>

#include "common/dtypes.h"

namespace spokert::cpu {
namespace {

// The bits of a floating type's infinity, above which lie its NaNs. Zero for another type.
Key infinity_of(SpkDtype dtype) {
  if (dtype == SPK_FLOAT16) return 0x7c00;
  if (dtype == SPK_FLOAT32) return 0x7f800000;
  return dtype == SPK_FLOAT64 ? 0x7ff0000000000000 : 0;
}

template <typename Bits>
void read_sized(const SpkTensor& tensor, int64_t first, int64_t stride, std::vector<Key>& keys) {
  const auto* data = static_cast<const char*>(tensor.data);
  const auto read_all = [&](auto key_of) {
    int64_t at = first;
    for (Key& key : keys) {
      Bits bits;
      std::memcpy(&bits, data + at * sizeof bits, sizeof bits);
      key = key_of(bits);
      at += stride;
    }
  };
  const Key sign = key_of_zero(tensor.dtype), infinity = infinity_of(tensor.dtype);
  if (tensor.dtype == SPK_BOOL) return read_all([](Key bits) { return bits != 0; });
  if (infinity == 0) return read_all([=](Key bits) { return bits ^ sign; });
  read_all([=](Key bits) {
    const Key magnitude = bits & ~sign, negative = bits & sign ? ~Key{0} : 0;
    return magnitude > infinity ? ~Key{0} : sign + ((magnitude ^ negative) - negative);
  });
}

}  // namespace

Key key_of_zero(SpkDtype dtype) {
  const bool has_sign = dtype_set(dtype) & (kSigned | kFloats);
  return has_sign ? Key{1} << (8 * dtype_size(dtype) - 1) : 0;
}

void read_keys(const SpkTensor& tensor, int64_t first, int64_t stride, std::vector<Key>& keys) {
  constexpr decltype(&read_keys) kReaders[] = {read_sized<uint8_t>, read_sized<uint16_t>,
                                               read_sized<uint32_t>, read_sized<uint64_t>};
  kReaders[__builtin_ctzll(dtype_size(tensor.dtype))](tensor, first, stride, keys);
}

std::vector<Key> all_keys(const SpkTensor& tensor) {
  std::vector<Key> keys(element_count(shape_of(tensor)));
  read_keys(tensor, 0, 1, keys);
  return keys;
}

Shape leading(const std::vector<Key>& keys, size_t count, bool largest) {
  // Candidates pile up until they are worth pruning, and each pruning raises the bar for the rest.
  const size_t room = 2 * count + 16;
  const Key flip = largest ? ~Key{0} : 0;
  std::vector<std::pair<Key, int64_t>> best;
  best.reserve(std::min(room, keys.size()));
  Key bar = ~Key{0};
  for (size_t i = 0; i < keys.size(); ++i) {
    if ((keys[i] ^ flip) > bar) continue;
    best.emplace_back(keys[i] ^ flip, i);
    if (best.size() < room) continue;
    std::nth_element(best.begin(), best.begin() + count, best.end());
    bar = best[count].first;
    best.resize(count);
  }
  std::sort(best.begin(), best.end());
  Shape indices(count);
  for (size_t i = 0; i < count; ++i) indices[i] = best[i].second;
  return indices;
}

}  // namespace spokert::cpu

#include "backends/cpu/codegen/lanes.h"

#include <algorithm>
#include <bit>

#include "backends/cpu/codegen/nest.h"

namespace hlod::cpu {
namespace {

using kernel::Elements;

// A "quad" is four neighbouring lanes. x86 shuffles within quads most cheaply, then whole quads.
constexpr int kQuad = kRowsTogether;

int LanesOf(const Elements& x) { return x[0].real.lanes(); }

// Halves each quad of two vectors, and packs the halves into one:
//
//   a0 a1 a2 a3 | ...  and  b0 b1 b2 b3 | ...   =>   a0+a1 a2+a3 b0+b1 b2+b3 | ...
Elements MergeNeighbouringLanes(const Elements& a, const Elements& b, Merge merge) {
  const int lanes = LanesOf(a);
  auto every_other_lane = [&](int first) {
    return Shuffle(a, b, lanes, [&](int lane) {
      const int vector = lane % kQuad < 2 ? 0 : lanes;
      const int quad = lane - lane % kQuad;
      return vector + quad + lane % 2 * 2 + first;
    });
  };
  const Elements even = every_other_lane(0);
  return merge(even, every_other_lane(1));
}

// The same for whole quads:
//
//   A0 | A1 | A2 | A3  and  B0 | B1 | B2 | B3   =>   A0+A1 | A2+A3 | B0+B1 | B2+B3
Elements MergeNeighbouringQuads(const Elements& a, const Elements& b, Merge merge) {
  auto every_other_quad = [&](int first) {
    return Shuffle(a, b, LanesOf(a),
                   [&](int lane) { return (lane / kQuad * 2 + first) * kQuad + lane % kQuad; });
  };
  const Elements even = every_other_quad(0);
  return merge(even, every_other_quad(1));
}

// Merges the two halves of each of some equal groups, so that the vector is half as long:
//
//   A0 | A1 | B0 | B1   =>   A0+A1 | B0+B1
Elements HalveGroups(const Elements& x, int groups, Merge merge) {
  const int half_size = LanesOf(x) / groups / 2;
  auto half = [&](int which) {
    return Shuffle(x, x, LanesOf(x) / 2, [&](int lane) {
      return (lane / half_size * 2 + which) * half_size + lane % half_size;
    });
  };
  const Elements low = half(0);
  return merge(low, half(1));
}

}  // namespace

Elements Shuffle(const Elements& a, const Elements& b, int lanes,
                 absl::FunctionRef<int(int)> pick) {
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) picks[lane] = pick(lane);
  Elements result = a;
  for (size_t i = 0; i < a.size(); ++i) {
    kernel::Builder& builder = *a[i].real.builder;
    result[i].real = builder.Shuffle(a[i].real, b[i].real, picks);
    if (a[i].imag) result[i].imag = builder.Shuffle(a[i].imag, b[i].imag, picks);
  }
  return result;
}

Elements Lanes(const Elements& x, int first, int count) {
  return Shuffle(x, x, count, [&](int lane) { return first + lane; });
}

Elements MergeLanes(Elements total, Merge merge) {
  std::vector<Elements> odd;
  for (int lanes = LanesOf(total); lanes > 1; lanes /= 2) {
    if (lanes % 2 != 0) odd.push_back(Lanes(total, lanes - 1, 1));
    const Elements low = Lanes(total, 0, lanes / 2);
    total = merge(low, Lanes(total, lanes / 2, lanes / 2));
  }
  for (const Elements& left : odd) total = merge(total, left);
  return total;
}

// Each round packs pairs of vectors into one. After two rounds a vector holds four rows, with one
// lane of each in every quad, and from then on the quads of the same four rows lie side by side.
Elements MergeRows(std::vector<Elements> rows, Merge merge) {
  const int count = static_cast<int>(rows.size());
  const int padded = std::max(static_cast<int>(std::bit_ceil(rows.size())), kQuad);
  rows.resize(padded, Elements(rows[0]));
  for (int rows_per_vector = 1; rows.size() > 1; rows_per_vector *= 2) {
    const auto pack = rows_per_vector < kQuad ? MergeNeighbouringLanes : MergeNeighbouringQuads;
    for (size_t i = 0; i < rows.size(); i += 2) rows[i / 2] = pack(rows[i], rows[i + 1], merge);
    rows.resize(rows.size() / 2);
  }
  Elements total = rows[0];
  while (LanesOf(total) > padded) total = HalveGroups(total, padded / kQuad, merge);
  return count == padded ? total : Lanes(total, 0, count);
}

}  // namespace hlod::cpu

#include "compiler/kernel/index.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "compiler/kernel/operators.h"

namespace hlod::kernel {
namespace {

int64_t FloorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

bool FitsS32(Range range) { return range.low > INT32_MIN && range.high < INT32_MAX; }

// index = factor * multiples + rest
std::pair<Index, Index> SplitMultiples(const Index& index, int64_t factor) {
  Index multiples = FloorDiv(index.constant, factor);
  Index rest = index.constant - multiples.constant * factor;
  for (const auto& [atom, own] : index.terms) {
    if (own % factor == 0) {
      multiples.terms.emplace_back(atom, own / factor);
    } else {
      rest.terms.emplace_back(atom, own);
    }
  }
  return {std::move(multiples), std::move(rest)};
}

}  // namespace

int64_t Index::FactorOf(int32_t atom) const {
  const auto term = std::ranges::find(terms, atom, &Term::first);
  return term == terms.end() ? 0 : term->second;
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a.constant + b.constant;
  const auto* x = a.terms.begin();
  const auto* y = b.terms.begin();
  while (x != a.terms.end() || y != b.terms.end()) {
    if (y == b.terms.end() || (x != a.terms.end() && x->first < y->first)) {
      sum.terms.push_back(*x++);
    } else if (x == a.terms.end() || y->first < x->first) {
      sum.terms.push_back(*y++);
    } else {
      if (const int64_t factor = x->second + y->second) sum.terms.emplace_back(x->first, factor);
      ++x;
      ++y;
    }
  }
  return sum;
}

Index operator*(Index a, int64_t factor) {
  if (factor == 0) return 0;
  a.constant *= factor;
  for (Index::Term& term : a.terms) term.second *= factor;
  return a;
}

Index IndexAlgebra::Atom(Value value, Range range) {
  if (range.low == range.high) return range.low;
  if (const std::optional<int64_t> known = value.constant()) return *known;
  ranges_.try_emplace(value.id, range);
  Index index;
  index.terms.emplace_back(value.id, 1);
  return index;
}

Index IndexAlgebra::Clamped(Value value, int64_t high) {
  const int bits = BitWidth(value.type());
  if (IsSigned(value.type())) value = AtLeast(value, 0);
  const int magnitude_bits = IsSigned(value.type()) ? bits - 1 : bits;
  if (magnitude_bits < 63) high = std::min(high, (int64_t{1} << magnitude_bits) - 1);
  value = AtMost(value, high);
  const bool narrow = value.lanes() > 1 && FitsS32({0, high});
  return Atom(Cast(value, narrow ? Type::kS32 : Type::kS64), {0, high});
}

Index IndexAlgebra::Confined(const Index& index, int64_t size) {
  const Range range = RangeOf(index);
  if (size == 1) return 0;
  if (probing_ || size == 0 || LanesOf(index) > 1 || (range.low >= 0 && range.high < size))
    return index;
  Value value = Materialize(index);
  if (range.low < 0) value = AtLeast(value, 0);
  if (range.high >= size) value = AtMost(value, size - 1);
  return Atom(value, {0, size - 1});
}

Range IndexAlgebra::RangeOf(const Index& index) const {
  Range range = {index.constant, index.constant};
  for (const auto& [atom, factor] : index.terms) {
    const Range& own = ranges_.at(atom);
    range.low += factor * (factor > 0 ? own.low : own.high);
    range.high += factor * (factor > 0 ? own.high : own.low);
  }
  return range;
}

int IndexAlgebra::LanesOf(const Index& index) const {
  int lanes = 1;
  for (const Index::Term& term : index.terms) {
    lanes = std::max<int>(lanes, builder_.kernel().nodes[term.first].lanes);
  }
  return lanes;
}

std::pair<Index, Index> IndexAlgebra::DivMod(const Index& index, int64_t divisor) {
  auto [quotient, rest] = SplitMultiples(index, divisor);
  const int64_t shift = FloorDiv(RangeOf(rest).low, divisor);
  quotient.constant += shift;
  rest.constant -= shift * divisor;
  const int64_t high = RangeOf(rest).high;
  if (high < divisor) return {std::move(quotient), std::move(rest)};

  // (g * y + z) / (g * d) = y / d, where 0 <= z < g. This keeps the lane out of the division.
  for (const Index::Term& term : rest.terms) {
    const int64_t common = std::gcd(term.second, divisor);
    if (common == 1) continue;
    auto [coarse, fine] = SplitMultiples(rest, common);
    if (const Range range = RangeOf(fine); range.low < 0 || range.high >= common) continue;
    auto [coarse_quotient, coarse_rest] = DivMod(coarse, divisor / common);
    return {quotient + coarse_quotient, coarse_rest * common + fine};
  }

  Value dividend = AsUnsigned(Materialize(rest));
  if (!builder_.traits().has_wide_integers && FitsS32({0, high}))
    dividend = Cast(dividend, Type::kU32);
  const Value exact = dividend / divisor;
  const Index whole = Atom(AsSigned(exact), {0, high / divisor});
  const Index left = Atom(AsSigned(dividend - exact * divisor), {0, divisor - 1});
  for (const Index* atom : {&whole, &left}) {
    divisions_.try_emplace(atom->terms[0].first, Division{rest, divisor, whole});
  }
  return {quotient + whole, left};
}

// f * d * (x / d) + f * (x % d) => f * x
Index IndexAlgebra::Recombine(Index index) const {
  for (size_t i = index.terms.size(); i-- > 0;) {
    const auto [atom, factor] = index.terms[i];
    const auto found = divisions_.find(atom);
    if (found == divisions_.end()) continue;
    const auto& [dividend, divisor, quotient, recorded] = found->second;
    if (atom == quotient.terms[0].first) continue;
    if (index.FactorOf(quotient.terms[0].first) != factor * divisor) continue;
    index.terms.erase(index.terms.begin() + static_cast<std::ptrdiff_t>(i));
    index = index + (dividend - quotient * divisor) * factor;
    i = index.terms.size();
  }
  return index;
}

Index IndexAlgebra::Linearize(IndexSpan coordinates, DimSpan sizes) const {
  Index position;
  for (size_t i = 0; i < sizes.size(); ++i) position = position * sizes[i] + coordinates[i];
  return divisions_.empty() ? position : Recombine(std::move(position));
}

Indices IndexAlgebra::Delinearize(Index position, DimSpan sizes) {
  Indices coordinates(sizes.size());
  size_t first = 0;
  while (first < sizes.size() && sizes[first] == 1) ++first;
  if (first == sizes.size()) return coordinates;
  for (size_t i = sizes.size() - 1; i > first; --i) {
    if (sizes[i] != 1) std::tie(position, coordinates[i]) = DivMod(position, sizes[i]);
  }
  coordinates[first] = std::move(position);
  return coordinates;
}

// Works on the shortest runs of dimensions that hold equally many elements on both sides.
Indices IndexAlgebra::Reshape(IndexSpan coordinates, DimSpan from, DimSpan to) {
  Indices result(to.size());
  size_t i = 0;
  size_t j = 0;
  while (true) {
    while (i < from.size() && from[i] == 1) ++i;
    while (j < to.size() && to[j] == 1) ++j;
    if (i == from.size()) return result;
    const size_t first_i = i;
    const size_t first_j = j;
    int64_t from_count = from[i++];
    int64_t to_count = to[j++];
    while (from_count != to_count) {
      if (from_count < to_count) {
        from_count *= from[i++];
      } else {
        to_count *= to[j++];
      }
    }
    const Index position =
        Linearize(coordinates.subspan(first_i, i - first_i), from.subspan(first_i, i - first_i));
    std::ranges::move(Delinearize(position, to.subspan(first_j, j - first_j)), &result[first_j]);
  }
}

// Adds outer loops' terms first, so that partial sums are hoisted, and the constant last, so that
// neighbouring accesses share all but a displacement.
Value IndexAlgebra::Sum(const Index& index, Type type) {
  absl::InlinedVector<Index::Term, 3> terms = index.terms;
  std::ranges::sort(terms, {}, [&](const Index::Term& term) {
    return std::pair(builder_.DepthOf({&builder_, term.first}), term.first);
  });
  const bool narrows =
      !builder_.traits().has_wide_integers && FitsS32(RangeOf(index - index.constant));
  Value sum = builder_.Bits(narrows ? Type::kS32 : type, 0);
  for (const auto& [atom, factor] : terms) sum = sum + Cast({&builder_, atom}, sum.type()) * factor;
  return Cast(sum, type) + index.constant;
}

std::pair<Index, Index> IndexAlgebra::SplitByLanes(const Index& index) const {
  std::pair<Index, Index> parts = {index.constant, 0};
  for (const Index::Term& term : index.terms) {
    const bool uniform = builder_.kernel().nodes[term.first].lanes == 1;
    (uniform ? parts.first : parts.second).terms.push_back(term);
  }
  return parts;
}

int64_t IndexAlgebra::LaneStride(const Index& varying) const {
  const bool is_lane =
      varying.terms.size() == 1 && builder_.kernel().nodes[varying.terms[0].first].op == Op::kLane;
  return is_lane ? varying.terms[0].second : 0;
}

// Nothing unless the lane's number alone decides it.
std::optional<int64_t> IndexAlgebra::InLane(const Index& index, int lane) const {
  int64_t sum = index.constant;
  for (const auto& [atom, factor] : index.terms) {
    if (builder_.kernel().nodes[atom].op == Op::kLane) {
      sum += factor * lane;
      continue;
    }
    const auto found = divisions_.find(atom);
    if (found == divisions_.end()) return std::nullopt;
    const Division& division = found->second;
    const std::optional<int64_t> dividend = InLane(division.dividend, lane);
    if (!dividend) return std::nullopt;
    const bool is_quotient = atom == division.quotient.terms[0].first;
    sum += factor * (is_quotient ? *dividend / division.divisor : *dividend % division.divisor);
  }
  return sum;
}

void IndexAlgebra::Record(const Index& index, Use::Kind kind) {
  uses_.push_back({index, kind});
  for (const Index::Term& term : index.terms) {
    const auto found = divisions_.find(term.first);
    if (found == divisions_.end() || std::exchange(found->second.recorded, true)) continue;
    Record(found->second.dividend, Use::Kind::kDividend);
  }
}

Value IndexAlgebra::ValueOf(const Index& index) {
  Record(index, Use::Kind::kNumber);
  return Materialize(index);
}

Value IndexAlgebra::Materialize(const Index& index) {
  const auto [uniform, varying] = SplitByLanes(index);
  const Value base = Sum(uniform, Type::kS64);
  if (varying.is_constant()) return base;
  const Type type = FitsS32(RangeOf(index)) ? Type::kS32 : Type::kS64;
  return Cast(base, type) + Sum(varying, type);
}

Value IndexAlgebra::Within(const Index& index, int64_t low, int64_t limit) {
  const Value within = Guard(index, low, limit);
  if (!within.constant()) Record(index, Use::Kind::kNumber);
  return within;
}

Value IndexAlgebra::Guard(const Index& index, int64_t low, int64_t limit) {
  const Range range = RangeOf(index);
  if (range.high < low || range.low >= limit) return builder_.Bool(false);
  // The lanes' part is hoisted, and the bound that it is compared with is scalar arithmetic.
  const auto [uniform, varying] = SplitByLanes(index);
  auto compare = [&](int64_t bound, bool below) {
    const Index moved = Index(bound) - uniform;
    const bool splits =
        !varying.is_constant() && FitsS32(RangeOf(varying)) && FitsS32(RangeOf(moved));
    const Value x = splits ? Sum(varying, Type::kS32) : Materialize(index);
    const Value y = splits ? Sum(moved, Type::kS32) : Like(x, bound);
    return below ? x < y : x > y;
  };
  Value within = builder_.Bool(true);
  if (range.low < low) within = compare(low - 1, false);
  if (range.high >= limit) within = within & compare(limit, true);
  return within;
}

void IndexAlgebra::Prefetch(Type type, BufferId buffer, const Index& first, int lanes) {
  constexpr int64_t kCacheLineBytes = 64;
  if (std::ranges::count(read_ahead_.buffers, buffer) == 0) return;
  const int64_t ahead = std::max(first.FactorOf(read_ahead_.counter) * read_ahead_.iterations,
                                 read_ahead_.min_bytes / ByteWidth(type));
  const Value base = Sum(first, Type::kS64);
  for (int64_t lane = 0; lane < lanes; lane += kCacheLineBytes / ByteWidth(type))
    builder_.Prefetch(type, buffer, base + (ahead + lane));
}

// Lanes that read a short run in a fixed pattern, such as x[lane / 2], need no gather. Null for
// others.
Value IndexAlgebra::LoadAndShuffle(Type type, BufferId buffer, const Index& position) {
  const auto [uniform, varying] = SplitByLanes(position);
  const int lanes = LanesOf(position);
  std::vector<int64_t> offsets;
  for (int lane = 0; lane < lanes; ++lane) {
    const std::optional<int64_t> offset = InLane(varying, lane);
    if (!offset) return {};
    offsets.push_back(*offset);
  }
  const auto [low, high] = std::ranges::minmax(offsets);
  if (high - low >= lanes) return {};
  const Value run = Load(type, buffer, uniform + low + Lane(static_cast<int>(high - low + 1)));
  if (run.lanes() == 1) return run;
  std::vector<int> picks;
  for (const int64_t offset : offsets) picks.push_back(static_cast<int>(offset - low));
  return builder_.Shuffle(run, run, std::move(picks));
}

Value IndexAlgebra::Load(Type type, BufferId buffer, const Index& position) {
  const int64_t size = builder_.buffer(buffer).bytes / ByteWidth(type);
  const Range range = RangeOf(position);
  if (size == 0 || range.high < 0 || range.low >= size) return builder_.Bits(type, 0);
  Record(position, Use::Kind::kAddress);

  const bool inside = range.low >= 0 && range.high < size;
  const auto [uniform, varying] = SplitByLanes(position);
  const int lanes = LanesOf(position);
  const int64_t stride = LaneStride(varying);
  const Value base = Sum(uniform, Type::kS64);
  if (stride == 1) Prefetch(type, buffer, uniform, lanes);
  if (lanes > 1 && stride == 0 && builder_.traits().has_masked_loads) {
    if (const Value shuffled = LoadAndShuffle(type, buffer, position)) return shuffled;
  }
  if (inside && (lanes == 1 || stride != 0))
    return builder_.Load(type, buffer, base, lanes, stride);
  if (inside) {
    const Type offset_type = FitsS32(RangeOf(varying)) ? Type::kS32 : Type::kS64;
    return builder_.Gather(type, buffer, base, Sum(varying, offset_type));
  }
  const Value valid = Guard(position, 0, size);
  if (stride == 1 && ByteWidth(type) >= 4 && builder_.traits().has_masked_loads) {
    return builder_.Load(type, buffer, base, lanes, 1, valid);
  }
  if (stride != 0 && std::abs(stride) <= kMaxShuffledStride && size >= lanes) {
    return builder_.LoadWithin(type, buffer, base, lanes, stride);
  }
  const Value offsets = Select(valid, Materialize(position), 0);
  return builder_.Gather(type, buffer, builder_.Bits(Type::kS64, 0), offsets);
}

void IndexAlgebra::Store(BufferId buffer, const Index& position, Value x) {
  Record(position, Use::Kind::kAddress);
  const auto [uniform, varying] = SplitByLanes(position);
  const Value base = Sum(uniform, Type::kS64);
  const int64_t stride = LaneStride(varying);
  x = builder_.Splat(x, LanesOf(position));
  if (varying.is_constant() || stride != 0) {
    builder_.Store(buffer, base, stride, x);
  } else {
    builder_.Scatter(buffer, base, Sum(varying, Type::kS64), x);
  }
}

void IndexAlgebra::StorePair(BufferId buffer, const Index& position, Value first, Value second) {
  const auto [uniform, varying] = SplitByLanes(position);
  if (LaneStride(varying) != 2) {
    Store(buffer, position, first);
    Store(buffer, position + 1, second);
    return;
  }
  Record(position, Use::Kind::kAddress);
  const int lanes = LanesOf(position);
  std::vector<int> interleaved;
  for (int lane = 0; lane < lanes; ++lane)
    interleaved.insert(interleaved.end(), {lane, lanes + lane});
  builder_.Store(buffer, Sum(uniform, Type::kS64), 1,
                 builder_.Shuffle(builder_.Splat(first, lanes), second, std::move(interleaved)));
}

// With 4 lanes and groups of 3, the vectors are a0 b0 c0 a1 | b1 c1 a2 b2 | c2 a3 b3 c3. Each takes
// in the values one after another.
void IndexAlgebra::StoreGroup(BufferId buffer, const Index& position,
                              absl::Span<const Value> values) {
  const int count = static_cast<int>(values.size());
  const auto [uniform, varying] = SplitByLanes(position);
  if (LaneStride(varying) != count) {
    for (int i = 0; i < count; ++i) Store(buffer, position + i, values[i]);
    return;
  }
  Record(position, Use::Kind::kAddress);
  const int lanes = LanesOf(position);
  for (int first = 0; first < count * lanes; first += lanes) {
    Value vector = builder_.Splat(values[0], lanes);
    for (int i = 1; i < count; ++i) {
      std::vector<int> picks;
      for (int lane = 0; lane < lanes; ++lane) {
        const int group = (first + lane) / count;
        picks.push_back((first + lane) % count == i ? lanes + group : i == 1 ? group : lane);
      }
      vector = builder_.Shuffle(vector, values[i], std::move(picks));
    }
    builder_.Store(buffer, Sum(uniform + first, Type::kS64), 1, vector);
  }
}

void IndexAlgebra::For(int64_t count, absl::FunctionRef<void(const Index&)> body) {
  if (count == 1) return body(0);
  builder_.For(builder_.Bits(Type::kS64, 0), builder_.Bits(Type::kS64, count),
               static_cast<double>(count), [&](Value index) { body(Atom(index, {0, count - 1})); });
}

}  // namespace hlod::kernel

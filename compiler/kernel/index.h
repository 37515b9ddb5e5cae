// Index arithmetic, kept symbolic. An index is a constant plus multiples of atoms whose ranges are
// known. That cancels the divisions that reshapes introduce, decides comparisons at compile time,
// shows how an access moves from lane to lane, and proves it within its buffer.

#ifndef HLOD_COMPILER_KERNEL_INDEX_H_
#define HLOD_COMPILER_KERNEL_INDEX_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "compiler/hlo/shape.h"
#include "compiler/kernel/builder.h"

namespace hlod::kernel {

struct Index {
  using Term = std::pair<int32_t, int64_t>;  // A node, and its factor.

  Index(int64_t constant = 0) : constant(constant) {}  // NOLINT(google-explicit-constructor)

  bool is_constant() const { return terms.empty(); }
  int64_t FactorOf(int32_t atom) const;

  bool operator==(const Index&) const = default;
  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(Index a, int64_t factor);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }

  template <typename H>
  friend H AbslHashValue(H state, const Index& index) {
    return H::combine(std::move(state), index.constant, index.terms);
  }

  int64_t constant;
  absl::InlinedVector<Term, 3> terms;  // Sorted by node; no factor is zero.
};

using Indices = absl::InlinedVector<Index, 4>;
using IndexSpan = absl::Span<const Index>;

// Both ends are included.
struct Range {
  int64_t low = 0;
  int64_t high = 0;
};

class IndexAlgebra {
 public:
  explicit IndexAlgebra(Builder& builder) : builder_(builder) {}

  Builder& builder() const { return builder_; }

  // `value` is an integer that never leaves `range`.
  Index Atom(Value value, Range range);
  Index Lane(int lanes) { return Atom(builder_.Lane(lanes), {0, lanes - 1}); }

  // `value`, an integer of any type, limited to [0, high].
  Index Clamped(Value value, int64_t high);

  // An index that equals `index` wherever that lies in [0, size). Unless it varies from lane to
  // lane, it stays in there, so that the loads that use it need no guard.
  Index Confined(const Index& index, int64_t size);

  // For a schedule that lowers a stage only to read its uses: keeps every index affine.
  void set_probing() { probing_ = true; }

  Range RangeOf(const Index& index) const;
  int LanesOf(const Index& index) const;

  // Rounds down. `divisor` is positive.
  std::pair<Index, Index> DivMod(const Index& index, int64_t divisor);

  // Between coordinates and a row-major position. `sizes` has no zero.
  Index Linearize(IndexSpan coordinates, DimSpan sizes) const;
  Indices Delinearize(Index position, DimSpan sizes);
  Indices Reshape(IndexSpan coordinates, DimSpan from, DimSpan to);

  // s64, or s32 for a vector whose range allows it.
  Value ValueOf(const Index& index);

  // low <= index < limit
  Value Within(const Index& index, int64_t low, int64_t limit);

  // Accesses element `position` of a buffer seen as an array of `type`. A load outside the buffer
  // gives an unspecified value. A store must be inside, with the position's lanes or just one.
  Value Load(Type type, BufferId buffer, const Index& position);
  void Store(BufferId buffer, const Index& position, Value x);

  // StoreGroup of two values, but in a single store, as a GPU wants it.
  void StorePair(BufferId buffer, const Index& position, Value first, Value second);

  // Stores values[i] at `position` + i. If the lanes' groups are neighbours, that is whole vectors.
  void StoreGroup(BufferId buffer, const Index& position, absl::Span<const Value> values);

  // While set, a load of a vector from one of the buffers also prefetches what it will read some
  // iterations of a loop later.
  struct ReadAhead {
    std::vector<BufferId> buffers;
    int32_t counter = kNone;
    int64_t iterations = 0;
    int64_t min_bytes = 0;
  };
  void set_read_ahead(ReadAhead read_ahead) { read_ahead_ = std::move(read_ahead); }

  // A loop from 0 up to `count`, which is positive. One of a single trip is only its body.
  void For(int64_t count, absl::FunctionRef<void(const Index& index)> body);

  // Every index that has reached the kernel so far. A schedule reads from them which axes are
  // contiguous.
  struct Use {
    enum class Kind : uint8_t { kAddress, kNumber, kDividend };
    Index index;
    Kind kind;
  };
  const std::vector<Use>& uses() const { return uses_; }

 private:
  struct Division {
    Index dividend;
    int64_t divisor;
    Index quotient;
    bool recorded = false;
  };

  void Record(const Index& index, Use::Kind kind);
  void Prefetch(Type type, BufferId buffer, const Index& first, int lanes);
  Value Materialize(const Index& index);
  Value Guard(const Index& index, int64_t low, int64_t limit);
  Index Recombine(Index index) const;
  Value Sum(const Index& index, Type type);
  std::pair<Index, Index> SplitByLanes(const Index& index) const;
  int64_t LaneStride(const Index& varying) const;
  std::optional<int64_t> InLane(const Index& index, int lane) const;
  Value LoadAndShuffle(Type type, BufferId buffer, const Index& position);

  Builder& builder_;
  absl::flat_hash_map<int32_t, Range> ranges_;
  absl::flat_hash_map<int32_t, Division> divisions_;  // By quotient and by remainder.
  std::vector<Use> uses_;
  ReadAhead read_ahead_;
  bool probing_ = false;
};

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_INDEX_H_

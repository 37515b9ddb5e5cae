// Builds a kernel, and optimises it on the way, since LLVM's own optimiser is not run: a pure
// operation is folded if it can be, shared with an equal one, and placed in the outermost loop in
// which its operands exist. Nothing is moved out of an If.

#ifndef HLOD_COMPILER_KERNEL_BUILDER_H_
#define HLOD_COMPILER_KERNEL_BUILDER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "compiler/kernel/ir.h"
#include "compiler/target/traits.h"

namespace hlod::kernel {

class Builder;

// A handle to a node. A scalar that meets a vector in an operation is repeated in each lane.
struct Value {
  Builder* builder = nullptr;
  int32_t id = kNone;

  explicit operator bool() const { return id != kNone; }
  const Node& node() const;  // Valid until the next node is built.
  Type type() const { return node().type; }
  int lanes() const { return node().lanes; }

  // The bits of a constant or of its splat. An integer's are extended as its type demands.
  std::optional<int64_t> constant() const;
};

enum class BufferId : int32_t {};
enum class Variable : int32_t {};

class Builder {
 public:
  explicit Builder(Traits traits);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const Traits& traits() const { return traits_; }
  const Kernel& kernel() const { return kernel_; }

  // Drops the nodes that no store or loop needs.
  Kernel Finish(int64_t tasks) &&;

  Value Bits(Type type, uint64_t bits);
  Value Number(Type type, double value);  // Converted to `type`, which must hold it if an integer.
  Value Bool(bool value) { return Bits(Type::kPred, value ? 1 : 0); }
  Value Lane(int lanes);  // s32
  Value Begin();          // s64
  Value End();
  Value Splat(Value x, int lanes);
  Value Shuffle(Value a, Value b, std::vector<int> picks);

  // An arithmetic operation, comparison, kSelect, kCast, kBitcast or kAny, with result `type`.
  Value Apply(Op op, Type type, Value a, Value b = {}, Value c = {});

  BufferId Argument(int32_t position, int64_t bytes, bool is_exclusive = false);
  BufferId Shared(int64_t offset, int64_t bytes);
  BufferId Local(int64_t bytes);
  BufferId Table(std::string contents);
  const Buffer& buffer(BufferId id) const { return kernel_.buffers[static_cast<int32_t>(id)]; }

  // Offsets are s64, or a vector of s32 or s64, and must stay within the buffer.
  //
  // Loads are treated as pure from one Fence to the next: between two fences, a location may be
  // loaded only before it is stored. A masked-off lane reads as zero.
  Value Load(Type type, BufferId buffer, Value offset, int lanes = 1, int64_t stride = 0,
             Value mask = {});
  Value LoadWithin(Type type, BufferId buffer, Value offset, int lanes, int64_t stride);
  Value Gather(Type type, BufferId buffer, Value base, Value offsets);
  void Store(BufferId buffer, Value offset, int64_t stride, Value x);
  void Prefetch(Type type, BufferId buffer, Value offset);
  void Scatter(BufferId buffer, Value base, Value offsets, Value x);
  void Fence();

  // For a GPU. All threads of the warp must reach a ReadThread, and all of the block a Barrier,
  // which is also a Fence.
  Value Thread();
  Value Task();
  Value ReadThread(Value x, Value thread);
  void Barrier();
  void Update(Atomic operation, BufferId buffer, Value offset, Value x);
  Value CompareSwap(BufferId buffer, Value offset, Value expected, Value x);

  Variable NewVariable(Value initial);
  Value Get(Variable variable);
  void Set(Variable variable, Value x);

  // `trips` and `chance` feed the estimates in Block::runs. A For must make at least one trip.
  void For(Value begin, Value end, double trips, absl::FunctionRef<void(Value index)> body);
  void Loop(double trips, absl::FunctionRef<void()> body);
  void BreakUnless(Value condition);
  void If(Value condition, double chance, absl::FunctionRef<void()> body);
  // Polls the byte in `flag`, if one was given.
  void set_cancel_flag(BufferId flag) { cancel_flag_ = static_cast<int32_t>(flag); }
  void ReturnIfCancelled();

  // Whether the block that holds `x` is still open, and how deep it is.
  bool IsAvailable(Value x) const { return depths_[homes_[x.id]] >= 0; }
  int DepthOf(Value x) const { return depths_[homes_[x.id]]; }

 private:
  struct Key {
    Node node;
    int32_t epoch;  // Of a load.
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };

  Value AddNode(const Node& node, int32_t block);
  Value Pure(const Node& node);
  Value Statement(const Node& node);
  int32_t OpenBlock(double runs);
  void CloseBlock(Node owner);

  Traits traits_;
  Kernel kernel_;
  std::vector<int32_t> homes_;  // Each node's block.
  std::vector<int> depths_;     // Each block's position in `open_`, or -1 once it is closed.
  std::vector<int32_t> open_;
  int floor_ = 0;       // No node is placed above this depth,
  int load_floor_ = 0;  // and no load above this one.
  int32_t epoch_ = 0;
  int32_t cancel_flag_ = kNone;
  absl::flat_hash_map<Key, int32_t, KeyHash> known_;
};

inline const Node& Value::node() const { return builder->kernel().nodes[id]; }

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_BUILDER_H_

#include "compiler/memory/buffer_assignment.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "compiler/analysis/locality.h"
#include "compiler/analysis/stage.h"
#include "compiler/hlo/walk.h"
#include "compiler/memory/pack.h"

namespace hlod {
namespace {

using Space = Location::Space;

// Below this, writing in place saves nothing worth the search.
constexpr int64_t kMinSharedBytes = 1024;

// Buffers that take each other's place, one after another.
struct Block {
  Lifetime life;
  std::optional<Location> fixed;
  bool in_tile = false;
  BufferNumber merged_into = -1;
};

// Lets each result of `fusion` take over an operand that it is the last to read.
void ShareDyingOperands(const Instruction* fusion, const Dataflow& dataflow,
                        const AliasAnalysis& aliases, std::vector<Block>& blocks) {
  const AliasAnalysis::Span time = aliases.TimeOf(fusion);
  auto buffer_of = [&](int64_t operand) {
    return aliases.BufferOf(dataflow.ValuesOf(fusion->operand(operand))[0]);
  };
  for (ValueId result : dataflow.ValuesOf(fusion)) {
    const BufferNumber target = aliases.BufferOf(result);
    Block& later = blocks[target];
    if (later.life.start != time.start || later.life.bytes < kMinSharedBytes) continue;
    for (int64_t i = 0; i < fusion->operand_count(); ++i) {
      Block& earlier = blocks[buffer_of(i)];
      if (earlier.life.end != time.end || earlier.fixed || earlier.merged_into >= 0 ||
          earlier.in_tile != later.in_tile || earlier.life.bytes != later.life.bytes) {
        continue;
      }
      bool shares = buffer_of(i) != target;
      for (int64_t j = 0; shares && j < fusion->operand_count(); ++j) {
        shares =
            buffer_of(j) != buffer_of(i) || CanShareBuffer(*fusion, j, dataflow.value(result).leaf);
      }
      if (!shares) continue;
      earlier.merged_into = target;
      later.life.start = earlier.life.start;
      break;
    }
  }
}

}  // namespace

std::vector<BufferNumber> BufferAssignment::BuffersOf(const Instruction& instruction) const {
  std::vector<BufferNumber> buffers = dataflow_.ReadsOf(&instruction);
  for (ValueId result : dataflow_.ValuesOf(&instruction)) buffers.push_back(result);
  for (BufferNumber& each : buffers) each = aliases_.BufferOf(each);
  return buffers;
}

BufferAssignment::BufferAssignment(const Module& module)
    : dataflow_(module), aliases_(module, dataflow_), locations_(aliases_.buffers().size()) {
  absl::flat_hash_map<const Computation*, Tiling> tilings;
  for (const Computation* computation : dataflow_.computations()) {
    for (const Instruction* each : Walk(computation->callers_and_effects())) {
      if (IsTiledFusion(*each)) tilings[each->called[0]] = each->attributes().tiling;
    }
  }
  std::vector<Block> blocks;
  for (const AliasAnalysis::Buffer& buffer : aliases_.buffers()) {
    Block& block = blocks.emplace_back(Lifetime{buffer.bytes, buffer.start, buffer.end});
    const ValueInfo& first = dataflow_.value(buffer.first);
    if (const auto tiled = tilings.find(buffer.home); tiled != tilings.end()) {
      block.in_tile = true;
      block.life.bytes = tiled->second.ShareOf(buffer.bytes);
    } else if (first.instruction->opcode == Opcode::kConstant) {
      block.fixed = {Space::kConstant, static_cast<int32_t>(constants_.size())};
      const Literal& literal = first.instruction->literal();
      constants_.push_back(literal.shape().is_tuple() ? literal.Leaves()[first.leaf] : literal);
    }
  }
  int32_t argument = 0;
  for (const Instruction* parameter : module.entry()->Parameters()) {
    for (ValueId id : dataflow_.ValuesOf(parameter)) {
      blocks[aliases_.BufferOf(id)].fixed = {Space::kArgument, argument++};
    }
  }
  const absl::Span<const ValueId> results = dataflow_.ValuesOf(module.entry()->root());
  for (int32_t leaf = 0; leaf < std::ssize(results); ++leaf) {
    blocks[aliases_.BufferOf(results[leaf])].fixed = {Space::kResult, leaf};
  }

  for (const Computation* computation : dataflow_.computations()) {
    for (const Instruction* each : Walk(computation->callers_and_effects())) {
      if (each->opcode == Opcode::kFusion) ShareDyingOperands(each, dataflow_, aliases_, blocks);
    }
  }

  for (const bool in_tile : {false, true}) {
    std::vector<BufferNumber> numbers;
    std::vector<Lifetime> lives;
    for (BufferNumber number = 0; number < std::ssize(blocks); ++number) {
      const Block& block = blocks[number];
      if (block.fixed) locations_[number] = *block.fixed;
      if (block.fixed || block.merged_into >= 0 || block.in_tile != in_tile) continue;
      numbers.push_back(number);
      lives.push_back(block.life);
    }
    std::vector<SpareRoom> rooms;
    for (ValueId result : in_tile ? results.first(0) : results) {
      const Lifetime& life = blocks[aliases_.BufferOf(result)].life;
      rooms.push_back({life.bytes, life.start});
    }
    const Packing packing = Pack(lives, rooms);
    (in_tile ? tile_bytes_ : scratch_bytes_) = packing.arena_bytes;
    for (size_t i = 0; i < numbers.size(); ++i) {
      const auto [room, offset] = packing.places[i];
      const Space arena = in_tile ? Space::kTile : Space::kScratch;
      locations_[numbers[i]] = room == Packing::kArena ? Location{arena, 0, offset}
                                                       : Location{Space::kResult, room, offset};
    }
  }

  // A block is merged into one that ends later, so this order meets that one first.
  std::vector<BufferNumber> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::ranges::greater(),
                    [&](BufferNumber number) { return aliases_.buffers()[number].start; });
  for (BufferNumber number : order) {
    if (blocks[number].merged_into >= 0)
      locations_[number] = locations_[blocks[number].merged_into];
  }
}

}  // namespace hlod

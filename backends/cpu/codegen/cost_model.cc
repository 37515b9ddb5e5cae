#include "backends/cpu/codegen/cost_model.h"

#include <algorithm>
#include <cstdlib>

namespace hlod::cpu {
namespace {

using kernel::Node;
using kernel::Op;

double CyclesOf(const kernel::Kernel& kernel, const Node& node, int vector_bytes) {
  const int bytes = node.type == ElementType::kPred ? 4 : ByteWidth(node.type);
  const double lanes = node.lanes;
  const int whole_registers = (node.lanes * bytes + vector_bytes - 1) / vector_bytes;
  const double registers = whole_registers;
  switch (node.op) {
    case Op::kBitcast:
    case Op::kGet:
    case Op::kLane:
      return 0;
    case Op::kSet:
      // A carried value makes each trip wait for the last one.
      return 1;
    case Op::kFor:
    case Op::kIf:
      return 1;
    case Op::kSplat:
      return 0.25;
    case Op::kShuffle:
      return 1.5 * registers;
    case Op::kLoad:
    case Op::kStore: {
      const double each = node.op == Op::kLoad ? 0.5 : 1;
      const auto stride = static_cast<double>(std::abs(node.immediate));
      if (stride <= 1) return each * registers;
      if (node.op == Op::kLoad && stride <= 4) return 1.25 * stride * registers;
      // Far-apart lanes each bring in a cache line.
      return lanes * (each + (stride * bytes > 64 ? 1 : 0.5));
    }
    case Op::kLoadWithin:
      return 3 * static_cast<double>(std::abs(node.immediate)) * registers;
    case Op::kGather:
    case Op::kScatter:
      if (const int table = RegistersOfTable(kernel, node, vector_bytes))
        return 1.5 * table * registers;
      return 1.75 * lanes;
    case Op::kSqrt:
    case Op::kDiv:
    case Op::kRem: {
      if (IsFloat(node.type)) return 4 * registers;
      const Node& divisor = kernel.nodes[node.operands[1]];
      const bool known = divisor.op == Op::kConstant || divisor.op == Op::kSplat;
      return known ? 2 * registers : 8 * lanes;
    }
    default:
      return (node.lanes == 1 && !IsFloat(node.type) ? 0.25 : 0.4) * registers;
  }
}

}  // namespace

int RegistersOfTable(const kernel::Kernel& kernel, const Node& node, int vector_bytes) {
  if (node.op != Op::kGather || vector_bytes < 32 || ByteWidth(node.type) != 4 ||
      4 * node.lanes % vector_bytes != 0) {
    return 0;
  }
  const kernel::Buffer& table = kernel.buffers[node.target];
  const int64_t registers = (table.bytes + vector_bytes - 1) / vector_bytes;
  const int lanes = vector_bytes / 4;
  return table.kind != kernel::Buffer::Kind::kLocal && registers <= lanes / 4
             ? static_cast<int>(registers)
             : 0;
}

KernelCost EstimateCost(const kernel::Kernel& kernel, const kernel::Traits& traits) {
  KernelCost cost;
  double hottest = 0;
  for (const kernel::Block& block : kernel.blocks) {
    double cycles = 0.5;
    for (int32_t id : block.nodes) {
      const Node& node = kernel.nodes[id];
      cycles += CyclesOf(kernel, node, traits.vector_bytes);
      if (IsFloat(node.type) || node.op == Op::kStore) {
        cost.widest_bytes = std::max(cost.widest_bytes, block.runs < 1 ? 1 : ByteWidth(node.type));
      }
    }
    cycles *= block.runs;
    cost.cycles += cycles;
    cost.nodes += std::ssize(block.nodes);
    if (cycles > hottest) {
      hottest = cycles;
      cost.hot_nodes = std::ssize(block.nodes);
    }
  }
  return cost;
}

}  // namespace hlod::cpu

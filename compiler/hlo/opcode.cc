#include "compiler/hlo/opcode.h"

#include <iterator>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"

namespace hlod {
namespace {

// Derives from OpcodeInfo so that the table can name its constants unqualified.
struct Table : OpcodeInfo {
  static constexpr OpcodeInfo kRows[] = {
#define HLOD_ROW(enumerator, name, arity, traits) {name, arity, traits},
      HLOD_OPCODES(HLOD_ROW)
#undef HLOD_ROW
  };
};

}  // namespace

const OpcodeInfo& InfoOf(Opcode opcode) { return Table::kRows[static_cast<int>(opcode)]; }

std::optional<Opcode> OpcodeNamed(std::string_view name) {
  if (name == "fma") return Opcode::kMultiplyAdd;  // Newer versions of XLA have it too.
  static const absl::NoDestructor<absl::flat_hash_map<std::string_view, Opcode>> kByName([] {
    absl::flat_hash_map<std::string_view, Opcode> by_name;
    for (size_t i = 0; i < std::size(Table::kRows); ++i) {
      by_name[Table::kRows[i].name] = static_cast<Opcode>(i);
    }
    return by_name;
  }());
  const auto found = kByName->find(name);
  if (found == kByName->end()) return std::nullopt;
  return found->second;
}

bool MayRound(Opcode opcode) {
  switch (opcode) {
    case Opcode::kAbs:
    case Opcode::kAdd:
    case Opcode::kConvolution:
    case Opcode::kDot:
    case Opcode::kMultiply:
    case Opcode::kMultiplyAdd:
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
    case Opcode::kScatter:
    case Opcode::kSign:
    case Opcode::kSubtract:
      return true;
    default:
      return IsCostly(opcode);
  }
}

}  // namespace hlod

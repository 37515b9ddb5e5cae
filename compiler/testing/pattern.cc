#include "compiler/testing/pattern.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace hlod {
namespace {

std::vector<std::string_view> SplitArguments(std::string_view text) {
  std::vector<std::string_view> arguments;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= text.size() && !text.empty(); ++i) {
    if (i == text.size() || (text[i] == ',' && depth == 0)) {
      arguments.push_back(absl::StripAsciiWhitespace(text.substr(start, i - start)));
      start = i + 1;
    } else if (text[i] == '(' || text[i] == ')') {
      depth += text[i] == '(' ? 1 : -1;
    }
  }
  return arguments;
}

bool HasNumber(const Instruction& instruction) {
  return instruction.opcode == Opcode::kParameter || instruction.opcode == Opcode::kGetTupleElement;
}

}  // namespace

bool HasStructure(const Instruction& instruction, std::string_view pattern) {
  if (pattern == "_") return true;
  const size_t open = pattern.find('(');
  if (pattern.substr(0, open) != NameOf(instruction.opcode)) return false;
  if (open == std::string_view::npos) return true;
  const std::string_view inside = pattern.substr(open + 1, pattern.size() - open - 2);
  if (instruction.opcode == Opcode::kConstant) return inside == instruction.literal().ToString();
  std::vector<std::string_view> arguments = SplitArguments(inside);
  if (HasNumber(instruction)) {
    if (arguments.empty() || arguments.back() != absl::StrCat(instruction.number)) return false;
    arguments.pop_back();
  }
  if (arguments.size() != instruction.operands.size()) return false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!HasStructure(*instruction.operands[i], arguments[i])) return false;
  }
  return true;
}

std::string StructureOf(const Instruction& instruction, int depth) {
  if (depth == 0) return std::string(NameOf(instruction.opcode));
  std::vector<std::string> arguments;
  for (const Instruction* operand : instruction.operands) {
    arguments.push_back(StructureOf(*operand, depth - 1));
  }
  if (HasNumber(instruction)) arguments.push_back(absl::StrCat(instruction.number));
  if (instruction.opcode == Opcode::kConstant) arguments = {instruction.literal().ToString()};
  return absl::StrCat(NameOf(instruction.opcode), "(", absl::StrJoin(arguments, ", "), ")");
}

}  // namespace hlod

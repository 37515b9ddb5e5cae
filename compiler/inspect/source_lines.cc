#include "compiler/inspect/source_lines.h"

#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace hlod {

std::string SourceLineOf(const Instruction& instruction) {
  const Metadata* metadata = instruction.metadata.get();
  if (metadata == nullptr || metadata->source_file.empty()) return "";
  return absl::StrCat(metadata->source_file, ":", metadata->source_line);
}

absl::Status WithSourceLine(const absl::Status& error, const Module& module) {
  const absl::flat_hash_set<std::string_view> words =
      absl::StrSplit(error.message(), absl::ByAnyChar(" :,;()\"%"), absl::SkipEmpty());
  for (const Instruction* each : InstructionsOf(module)) {
    if (!words.contains(each->name) && !words.contains(each->attributes().custom_call_target))
      continue;
    const std::string line = SourceLineOf(*each);
    if (line.empty()) continue;
    if (absl::StrContains(error.message(), line)) break;
    return {error.code(), absl::StrCat(error.message(), " (from ", line, ")")};
  }
  return error;
}

std::vector<const Instruction*> InstructionsOf(const Module& module) {
  std::vector<const Instruction*> all;
  for (const Computation* computation : module.PostOrder()) {
    all.insert(all.end(), computation->instructions().begin(), computation->instructions().end());
  }
  return all;
}

}  // namespace hlod

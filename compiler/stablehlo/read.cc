#include "compiler/stablehlo/read.h"

#include "absl/strings/strip.h"
#include "compiler/base/status_macros.h"
#include "compiler/stablehlo/bytecode/read_bytecode.h"
#include "compiler/stablehlo/text/parse_text.h"
#include "compiler/stablehlo/translate/translate.h"

namespace hlod {

absl::StatusOr<Module> ReadStablehlo(std::string_view bytes, const ModuleLimits& limits,
                                     const CancelFlag* cancel) {
  mlir::Document document(absl::StripPrefix(bytes, "\xEF\xBB\xBF"), limits);
  HLOD_RETURN_IF_ERROR(document.is_bytecode() ? mlir::ReadBytecode(document, cancel)
                                              : mlir::ParseText(document, cancel));
  return stablehlo::Translate(document, cancel);
}

StablehloOutline OutlineOfStablehlo(std::string_view bytes) {
  const auto text_of = [](const mlir::Attribute* x) {
    return std::string(x == nullptr ? "" : x->text);
  };
  mlir::Document document(bytes, {});
  const absl::Status status = document.is_bytecode()
                                  ? mlir::ReadBytecode(document, nullptr, mlir::Extent::kOutline)
                                  : mlir::ParseText(document, nullptr);
  const std::vector<mlir::Operation>& top = document.top.operations;
  if (!status.ok() || top.size() != 1 || top[0].regions.empty()) return {};
  StablehloOutline outline = {text_of(top[0].Find("sym_name"))};
  if (document.is_bytecode()) outline.constant_bound = document.largest_attribute;
  for (const mlir::Operation& function : top[0].regions[0].operations) {
    const mlir::Attribute* results = function.Find("res_attrs");
    if (results == nullptr || text_of(function.Find("sym_name")) != "main") continue;
    for (const auto& [_, result] : results->entries) {
      outline.result_memory_kinds.push_back(text_of(result->Find("mhlo.memory_kind")));
    }
  }
  return outline;
}

bool IsMlirBytecode(std::string_view bytes) { return bytes.starts_with(mlir::kMagic); }
bool IsMlirText(std::string_view text) { return mlir::LooksLikeMlirText(text); }

}  // namespace hlod

#ifndef HLOD_COMPILER_STABLEHLO_TEXT_OPERATION_PARSER_H_
#define HLOD_COMPILER_STABLEHLO_TEXT_OPERATION_PARSER_H_

#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/stablehlo/text/value_parser.h"

namespace hlod::mlir {

class OperationParser {
 public:
  OperationParser(Document& document, const CancelFlag* cancel)
      : document_(document), lexer_(document.source(), cancel), values_(lexer_, document) {}

  absl::Status Run() &&;

 private:
  struct Argument {
    std::string_view name;
    const Type* type;
  };
  using Arguments = std::vector<Argument>;

  // An operation that is being read.
  struct Draft {
    void Set(std::string_view name, const Attribute* value) {
      op.attributes.push_back({name, value});
    }
    void SetAll(const Attribute* fields);

    Operation op;
    int64_t named_results = 0;
    Types result_types;
  };

  // In parse_text.cc.
  void ParseOperation(Region& region);
  void ParseGenericForm(Draft& draft);
  void ParseSignature(Draft& draft);
  Value ParseOperand();
  void ParseOperands(Draft& draft);  // In parentheses.
  Argument ParseArgument(const Attribute** attributes = nullptr);
  void ParseRegion(Draft& draft, Arguments arguments = {});
  void Define(std::string_view name, ValueRange range, size_t mark);

  // In usual_forms.cc.
  void ParseUsualForm(Draft& draft);
  void ParseOptionalAttributes(Draft& draft);  // After the keyword `attributes`.
  void ParseModule(Draft& draft);
  void ParseFunction(Draft& draft);
  void ParseConstant(Draft& draft);
  void ParseWhile(Draft& draft);
  void ParseReduce(Draft& draft);
  void ParseScan(Draft& draft);
  void ParseShardyOperation(Draft& draft);
  void ParseItems(Draft& draft);
  void ParseItem(Draft& draft, int& bare_words);
  void ParseKeyedItem(std::string_view key, Draft& draft);
  void ParseBrackets(Draft& draft);
  void AddAppliedRegion(std::string_view name, Draft& draft);

  Document& document_;
  Lexer lexer_;
  ValueParser values_;
  absl::flat_hash_map<std::string_view, ValueRange> visible_;

  // What each name in the open regions meant before its definition, if anything.
  std::vector<std::pair<std::string_view, ValueRange>> shadowed_;
  Value region_start_ = 0;  // The first value of the innermost region.
};

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_TEXT_OPERATION_PARSER_H_

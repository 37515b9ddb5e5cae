// What all operations share: results, operands, regions, and the generic form.

#include "compiler/stablehlo/text/parse_text.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/stablehlo/text/operation_parser.h"

namespace hlod::mlir {
namespace {

bool Agree(const Type& a, const Type& b) {
  return &a == &b || (a.kind == b.kind && a.shape == b.shape);
}

}  // namespace

void OperationParser::Draft::SetAll(const Attribute* fields) {
  op.attributes.insert(op.attributes.end(), fields->entries.begin(), fields->entries.end());
}

absl::Status OperationParser::Run() && {
  while (!lexer_.AtEnd()) {
    if (lexer_.Peek() == '#' || lexer_.Peek() == '!') {
      values_.ParseAlias();
    } else if (lexer_.Peek() == '{') {
      values_.ParseResources();
    } else {
      ParseOperation(document_.top);
    }
  }
  return lexer_.status();
}

void OperationParser::ParseOperation(Region& region) {
  lexer_.Poll();
  Draft draft;
  const size_t mark = draft.op.offset = lexer_.Mark();
  absl::InlinedVector<std::pair<std::string_view, int64_t>, 1> names;
  while (lexer_.Peek() == '%') {
    const std::string_view name = lexer_.NameAfter('%');
    const int64_t count = lexer_.Accept(':') ? lexer_.Int() : 1;
    if (count < 1 || count > INT32_MAX)
      return lexer_.FailAt(mark, "the number of results is out of range");
    names.emplace_back(name, count);
    draft.named_results += count;
    if (!lexer_.Accept(',')) break;
  }
  if (!names.empty()) lexer_.Expect('=');
  if (lexer_.Peek() == '"') {
    ParseGenericForm(draft);
  } else if (lexer_.AtIdentifier()) {
    ParseUsualForm(draft);
  } else {
    lexer_.Fail("expected an operation");
  }
  draft.op.location = values_.ParseOptionalLocation();
  if (!names.empty() && draft.named_results != std::ssize(draft.result_types)) {
    lexer_.FailAt(mark, absl::StrCat("it names ", draft.named_results, " results, and has ",
                                     draft.result_types.size()));
  }
  if (!lexer_.ok()) return;
  draft.op.results = document_.AddValues(draft.result_types);
  for (Value first = draft.op.results.first; const auto& [name, count] : names) {
    Define(name, {first, static_cast<int32_t>(count)}, mark);
    first += static_cast<int32_t>(count);
  }
  lexer_.FailAt(mark, document_.Count(draft.op));
  region.operations.push_back(std::move(draft.op));
}

// "name"(operands) <{properties}> (regions) {attributes} : (types) -> types
void OperationParser::ParseGenericForm(Draft& draft) {
  draft.op.name = lexer_.Quoted(document_);
  ParseOperands(draft);
  if (lexer_.Accept('<')) {
    draft.SetAll(values_.ParseDictionary());
    lexer_.Expect('>');
  }
  if (lexer_.Peek() == '(') lexer_.List('(', ')', [&] { ParseRegion(draft); });
  if (lexer_.Peek() == '{') draft.SetAll(values_.ParseDictionary());
  ParseSignature(draft);
}

// A list without an arrow ends in the types of the results.
void OperationParser::ParseSignature(Draft& draft) {
  lexer_.Expect(':');
  const size_t mark = lexer_.Mark();
  Types types = values_.ParseTypes();
  while (lexer_.Accept(',')) types.push_back(values_.ParseType());
  if (!lexer_.Accept("->")) {
    const int64_t count = std::min(draft.named_results, std::ssize(types));
    draft.result_types.assign(types.end() - count, types.end());
    return;
  }
  draft.result_types = values_.ParseTypes();
  const auto has_type = [&](Value value, const Type* type) {
    return Agree(document_.TypeOf(value), *type);
  };
  if (lexer_.ok() && !std::ranges::equal(draft.op.operands, types, has_type)) {
    lexer_.FailAt(mark, "these are not the types of the operands");
  }
}

Value OperationParser::ParseOperand() {
  const size_t mark = lexer_.Mark();
  const auto found = visible_.find(lexer_.NameAfter('%'));
  const int64_t index = lexer_.Accept('#') ? lexer_.Int() : 0;
  if (found != visible_.end() && index >= 0 && index < found->second.count) {
    return found->second.first + static_cast<Value>(index);
  }
  lexer_.FailAt(mark, "the value is not defined");
  return 0;
}

void OperationParser::ParseOperands(Draft& draft) {
  lexer_.List('(', ')', [&] { draft.op.operands.push_back(ParseOperand()); });
}

OperationParser::Argument OperationParser::ParseArgument(const Attribute** attributes) {
  Argument argument;
  if (lexer_.Peek() == '%' || attributes == nullptr) {  // A function with no body names none.
    argument.name = lexer_.NameAfter('%');
    lexer_.Expect(':');
  }
  argument.type = values_.ParseType();
  if (attributes != nullptr && lexer_.Peek() == '{') *attributes = values_.ParseDictionary();
  values_.ParseOptionalLocation();
  return argument;
}

void OperationParser::ParseRegion(Draft& draft, Arguments arguments) {
  const Lexer::Level level(lexer_);
  const size_t mark = lexer_.Mark();
  lexer_.Expect('{');
  if (lexer_.Peek() == '^') {
    lexer_.NameAfter('^');
    if (lexer_.Peek() == '(') lexer_.List('(', ')', [&] { arguments.push_back(ParseArgument()); });
    lexer_.Expect(':');
  }
  const size_t outer_names = shadowed_.size();
  const Value outer_start = std::exchange(region_start_, document_.value_count());
  Region region{.arguments = {region_start_, static_cast<int32_t>(arguments.size())}};
  for (const auto& [name, type] : arguments) Define(name, document_.AddValues({type}), mark);
  while (lexer_.ok() && !lexer_.Accept('}')) {
    if (lexer_.Peek() == '^') lexer_.Fail("a region of StableHLO has only one block");
    ParseOperation(region);
  }
  for (; shadowed_.size() > outer_names; shadowed_.pop_back()) {
    const auto& [name, before] = shadowed_.back();
    if (before.count == 0) {
      visible_.erase(name);
    } else {
      visible_[name] = before;
    }
  }
  region_start_ = outer_start;
  lexer_.FailAt(mark, document_.FindCaptures(region));
  draft.op.regions.push_back(std::move(region));
}

void OperationParser::Define(std::string_view name, ValueRange range, size_t mark) {
  ValueRange& meaning = visible_[name];
  if (meaning.count > 0 && meaning.first >= region_start_) {
    lexer_.FailAt(mark, absl::StrCat("%", name, " is defined twice"));
  }
  shadowed_.emplace_back(name, std::exchange(meaning, range));
}

absl::Status ParseText(Document& document, const CancelFlag* cancel) {
  return OperationParser(document, cancel).Run();
}

bool LooksLikeMlirText(std::string_view text) {
  Lexer lexer(text);
  // A comment in protobuf's text format starts with `#` too.
  if (lexer.Accept('#') || lexer.Accept('!')) {
    return !lexer.Rest().starts_with(' ') && !lexer.AcceptKey().empty();
  }
  if (lexer.Peek() == '"' || lexer.AcceptKeyword("func.func")) return true;
  if (!lexer.AcceptKeyword("module") && !lexer.AcceptKeyword("builtin.module")) return false;
  // HLO may have a computation of that name.
  if (!lexer.Accept('{')) return lexer.Peek() != '(';
  return lexer.Peek() != '%' && !lexer.AcceptKeyword("ROOT") && lexer.AcceptKey().empty();
}

}  // namespace hlod::mlir

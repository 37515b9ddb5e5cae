#include "server/cli/module_file.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/log/globals.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/wire/literal_proto.h"
#include "compiler/stablehlo/read.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "protos/hlo.pb.h"
#include "server/base/file.h"
#include "server/cli/text_encoding.h"
#include "utf8_validity.h"

namespace hlod::cli {
namespace {

namespace protobuf = google::protobuf;

// Field 1 of an ArtifactEnvelope, its length, and the magic.
bool StartsAsArtifact(std::string_view bytes) { return bytes.starts_with("\n\rhlod artifact"); }

absl::StatusOr<ModuleFile> FromSnapshot(const xla::HloSnapshot& snapshot) {
  ModuleFile file{.is_snapshot = snapshot.arguments_size() > 0 || snapshot.has_result()};
  file.request.set_hlo_proto(snapshot.hlo().hlo_module().SerializeAsString());
  for (const xla::LiteralProto& proto : snapshot.arguments()) {
    HLOD_ASSIGN_OR_RETURN(const Literal argument, ImportLiteral(proto));
    for (Literal& leaf : argument.Leaves()) file.arguments.push_back(std::move(leaf));
  }
  if (snapshot.has_result()) {
    HLOD_ASSIGN_OR_RETURN(const Literal result, ImportLiteral(snapshot.result()));
    file.results = result.Leaves();
  }
  return file;
}

// Each of the three messages holds the next in field 1, so the right one is that in which the
// module has computations.
absl::StatusOr<ModuleFile> ParseBinary(std::string_view bytes) {
  // A wrong guess reads a message as a name, and protobuf logs that it is not UTF-8.
  const absl::log_internal::ScopedMinLogLevel quiet(absl::LogSeverityAtLeast::kFatal);
  xla::HloSnapshot snapshot;
  const auto parses_as = [&](protobuf::Message& part) {
    return part.ParseFromString(bytes) && snapshot.hlo().hlo_module().computations_size() > 0;
  };
  if (parses_as(snapshot)) return FromSnapshot(snapshot);
  snapshot.Clear();
  if (parses_as(*snapshot.mutable_hlo()) ||
      parses_as(*snapshot.mutable_hlo()->mutable_hlo_module())) {
    return FromSnapshot(snapshot);
  }
  return absl::InvalidArgumentError(
      "this is neither text, MLIR bytecode, nor a whole HloModuleProto, HloProto or HloSnapshot");
}

class FirstError final : public protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int column, std::string_view message) override {
    status.Update(absl::InvalidArgumentError(
        absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", message)));
  }

  absl::Status status;
};

// The field with which a text in protobuf's format starts, or nothing for HLO text. That may start
// with `name {` too, but goes on with `name =`, `ROOT` or `%`.
std::string_view FirstField(std::string_view text) {
  const auto take_word = [&] {
    while ((text = absl::StripLeadingAsciiWhitespace(text)).starts_with('#')) {
      text.remove_prefix(std::min(text.size(), text.find('\n')));
    }
    const std::string_view word =
        text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
    text = absl::StripLeadingAsciiWhitespace(text.substr(word.size()));
    return word;
  };
  const std::string_view field = take_word();
  if (text.starts_with(':')) return field;
  if (!text.starts_with('{')) return {};
  text.remove_prefix(1);
  return !take_word().empty() && (text.starts_with(':') || text.starts_with('{')) ? field : "";
}

absl::StatusOr<ModuleFile> ParseTextFormat(std::string_view text, std::string_view first_field) {
  xla::HloSnapshot snapshot;
  protobuf::Message* part = &snapshot;
  if (xla::HloSnapshot::descriptor()->FindFieldByName(first_field) == nullptr) {
    part = snapshot.mutable_hlo();
    if (first_field != "hlo_module") part = snapshot.mutable_hlo()->mutable_hlo_module();
  }
  FirstError errors;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(100);
  if (!parser.ParseFromString(text, part)) return errors.status;
  return FromSnapshot(snapshot);
}

ModuleFile FromStablehlo(std::string_view bytes) {
  ModuleFile file;
  file.request.set_stablehlo(bytes);
  return file;
}

absl::StatusOr<ModuleFile> Parse(std::string_view bytes) {
  if (IsMlirBytecode(bytes)) return FromStablehlo(bytes);
  std::optional<std::string> text = DecodeText(bytes);
  if (!text) return ParseBinary(bytes);
  const std::string_view start = absl::StripLeadingAsciiWhitespace(*text);
  if (start.empty()) return absl::InvalidArgumentError("the file is empty");
  if (const size_t valid = utf8_range::SpanStructurallyValid(*text); valid < text->size()) {
    const auto line = 1 + std::ranges::count(text->substr(0, valid), '\n');
    return absl::InvalidArgumentError(
        absl::StrCat("line ", line, " is not UTF-8; save it as that"));
  }
  if (IsMlirText(*text)) return FromStablehlo(*text);
  if (const std::string_view field = FirstField(*text); !field.empty()) {
    return ParseTextFormat(*text, field);
  }
  ModuleFile file;
  file.request.set_hlo_text(*std::move(text));
  return file;
}

}  // namespace

absl::StatusOr<ModuleFile> ReadModuleFile(const std::string& path) {
  HLOD_ASSIGN_OR_RETURN(const std::string bytes, ReadFileOrInput(path));
  return ParseModuleFile(path, bytes);
}

absl::StatusOr<std::string> ReadFileOrInput(const std::string& path) {
  return ReadFile(path == "-" ? "/dev/stdin" : path);
}

absl::StatusOr<ModuleFile> ParseModuleFile(const std::string& path, std::string_view bytes) {
  absl::StatusOr<ModuleFile> file =
      StartsAsArtifact(bytes)
          ? absl::InvalidArgumentError("this is an artifact, which only `hlod run` takes")
          : Parse(bytes);
  if (!file.ok()) return AboutFile(path, file.status());
  return file;
}

bool IsArtifactFile(std::string_view path, std::string_view bytes) {
  return StartsAsArtifact(bytes) || (path.ends_with(".hlod") && !DecodeText(bytes));
}

}  // namespace hlod::cli

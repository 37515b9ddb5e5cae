// Takes the names of files on its input, and prints a line for each program in them: the file, a
// status code and a message. tools/stablehlo_tests.py drives it.

#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "compiler/stablehlo/translate/translate.h"
#include "tests/harness/targets.h"
#include "tests/stablehlo/checked_program.h"

namespace hlod {
namespace {

void Report(std::string_view path, const absl::Status& status) {
  std::cout << path << '\t' << absl::StatusCodeToString(status.code()) << '\t' << status.message()
            << std::endl;
}

// The artifacts of old versions hold a function for each operation, and no checks.
void TranslateEach(std::string_view path, std::string_view source) {
  mlir::Document document(source, {});
  if (const absl::Status status = ReadDocument(document); !status.ok()) return Report(path, status);
  for (const mlir::Operation& function : document.top.operations.at(0).regions.at(0).operations) {
    const mlir::Attribute* name = function.Find("sym_name");
    if (!function.regions.empty() && !function.regions[0].operations.empty()) {
      Report(std::string(path) + "@" + std::string(name->text),
             stablehlo::Translate(document, nullptr, name->text).status());
    }
  }
}

}  // namespace
}  // namespace hlod

int main(int argc, char** argv) {
  const bool only_reads = argc > 1 && std::string_view(argv[1]) == "--read";
  for (std::string path; std::getline(std::cin, path);) {
    const std::string source = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
    if (only_reads) {
      hlod::TranslateEach(path, source);
      continue;
    }
    for (const std::string_view program : absl::StrSplit(source, "\n// -----")) {
      if (!absl::StrContains(program, "func")) continue;
      hlod::Report(path, hlod::RunCheckedProgram(program, hlod::NativeTargets().back()));
    }
  }
  return 0;
}

// Writes the modules of the HLO file tests into DIR/text and DIR/proto, for the fuzzers to start
// on.

#include <filesystem>
#include <fstream>
#include <iostream>

#include "compiler/hlo/text/parser.h"
#include "compiler/hlo/wire/export.h"
#include "tests/hlo/file_cases.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: write_seeds DIR\n";
    return 2;
  }
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder / "text");
  std::filesystem::create_directories(folder / "proto");
  for (const hlod::FileCase& each : hlod::ReadFileCases()) {
    std::ofstream(folder / "text" / each.name) << each.module;
    const absl::StatusOr<hlod::Module> module = hlod::ParseModule(each.module);
    if (!module.ok()) continue;
    std::ofstream(folder / "proto" / each.name) << hlod::ExportModule(*module).SerializeAsString();
  }
  return 0;
}

// Reads tests/hlo/*.hlo. Empty lines separate the cases of a file, and each is a module under
// comments that give its arguments and results leaf by leaf:
//
//   // What the case is about.
//   // in: f32[2] {1,
//   //   4}
//   // out: f32[2] {1, 2}
//   // tolerance: 1e-6
//   HloModule square_root
//   ENTRY main { ... }
//
// Without a tolerance, results must have the same bits, though any NaN equals any other.

#ifndef HLOD_TESTS_HLO_FILE_CASES_H_
#define HLOD_TESTS_HLO_FILE_CASES_H_

#include <string>
#include <vector>

namespace hlod {

struct FileCase {
  std::string name;
  std::string module;
  std::vector<std::string> arguments;
  std::vector<std::string> results;
  double tolerance = 0;
};

// The working directory must be the project's root, as it is under Bazel.
std::vector<FileCase> ReadFileCases();

}  // namespace hlod

#endif  // HLOD_TESTS_HLO_FILE_CASES_H_

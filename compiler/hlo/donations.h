#ifndef HLOD_COMPILER_HLO_DONATIONS_H_
#define HLOD_COMPILER_HLO_DONATIONS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/hlo/module.h"

namespace hlod {

// An entry of input_output_alias, or without `result_path` one of buffer_donor.
struct DonationPaths {
  int64_t parameter = 0;
  Dims parameter_path;
  std::optional<Dims> result_path;
};

// Adds untrusted donations to a verified module, and verifies them. One that names a whole tuple
// gives up no array, and is dropped.
absl::Status AddDonations(absl::Span<const DonationPaths> donations, Module& module);

std::vector<DonationPaths> DonationPathsOf(const Module& module);

// Each donation names leaves that exist and have one size, and no leaf is named twice.
absl::Status VerifyDonations(const Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_DONATIONS_H_

#include "compiler/hlo/donations.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/shape_parts.h"

namespace hlod {
namespace {

absl::Status BadDonation(int64_t parameter, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("donation of parameter ", parameter, ": ", cause));
}

absl::StatusOr<ShapePart> DonatedPart(const Shape& whole, DimSpan path, int64_t parameter) {
  if (std::optional<ShapePart> part = PartAt(whole, path)) return *std::move(part);
  return BadDonation(parameter, absl::StrCat("there is no element {", absl::StrJoin(path, ","),
                                             "} in ", whole.ToString()));
}

}  // namespace

absl::Status AddDonations(absl::Span<const DonationPaths> donations, Module& module) {
  if (donations.empty()) return absl::OkStatus();
  const std::vector<Instruction*> parameters = module.entry()->Parameters();
  for (const auto& [number, parameter_path, result_path] : donations) {
    if (number < 0 || number >= std::ssize(parameters)) {
      return BadDonation(number, "there is no such parameter");
    }
    HLOD_ASSIGN_OR_RETURN(const ShapePart given,
                          DonatedPart(parameters[number]->shape, parameter_path, number));
    Donation donation{number, given.first_leaf};
    if (result_path.has_value()) {
      HLOD_ASSIGN_OR_RETURN(const ShapePart result,
                            DonatedPart(module.entry()->root()->shape, *result_path, number));
      if (result.shape->is_tuple() != given.shape->is_tuple()) {
        return BadDonation(number, "a tuple cannot alias an array");
      }
      donation.result_leaf = result.first_leaf;
    }
    if (!given.shape->is_tuple()) module.mutable_donations().push_back(donation);
  }
  return VerifyDonations(module);
}

std::vector<DonationPaths> DonationPathsOf(const Module& module) {
  const std::vector<Instruction*> parameters = module.entry()->Parameters();
  std::vector<DonationPaths> all;
  for (const auto& [number, parameter_leaf, result_leaf] : module.donations()) {
    all.push_back({number, LeafNumbered(parameters[number]->shape, parameter_leaf).path});
    if (result_leaf != Donation::kAnyResult) {
      all.back().result_path = LeafNumbered(module.entry()->root()->shape, result_leaf).path;
    }
  }
  return all;
}

absl::Status VerifyDonations(const Module& module) {
  if (module.donations().empty()) return absl::OkStatus();
  const std::vector<Instruction*> parameters = module.entry()->Parameters();
  const Shape& result = module.entry()->root()->shape;
  absl::flat_hash_set<std::pair<int64_t, int64_t>> given;
  absl::flat_hash_set<int64_t> filled;
  for (const auto& [number, parameter_leaf, result_leaf] : module.donations()) {
    if (number < 0 || number >= std::ssize(parameters) || parameter_leaf < 0 ||
        parameter_leaf >= parameters[number]->shape.leaf_count()) {
      return BadDonation(number, "there is no such parameter or leaf");
    }
    if (!given.emplace(number, parameter_leaf).second) {
      return BadDonation(number, "it is donated twice");
    }
    if (result_leaf == Donation::kAnyResult) continue;
    if (result_leaf < 0 || result_leaf >= result.leaf_count() ||
        !filled.insert(result_leaf).second) {
      return BadDonation(number,
                         absl::StrCat("result ", result_leaf, " is missing or has another alias"));
    }
    const Shape& from = *LeafNumbered(parameters[number]->shape, parameter_leaf).shape;
    const Shape& to = *LeafNumbered(result, result_leaf).shape;
    if (from.byte_size() != to.byte_size()) {
      return BadDonation(number,
                         absl::StrCat(from.ToString(), " and ", to.ToString(), " differ in size"));
    }
  }
  return absl::OkStatus();
}

}  // namespace hlod

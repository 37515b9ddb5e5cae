#include "client_libs/pjrt/trace_writer.h"

#include <algorithm>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "client_libs/pjrt/xspace.pb.h"
#include "compiler/inspect/source_lines.h"

namespace hlod::pjrt {
namespace {

using wire::XSpace;

constexpr int64_t kPicosecondsPerNanosecond = 1000;

// One of a plane's two tables of names.
class Names {
 public:
  explicit Names(google::protobuf::Map<int64_t, XSpace::Name>& table) : table_(table) {}

  int64_t IdOf(std::string_view name) {
    const auto [entry, is_new] = ids_.try_emplace(name, ids_.size() + 1);
    if (is_new) {
      table_[entry->second].set_id(entry->second);
      table_[entry->second].set_name(name);
    }
    return entry->second;
  }

 private:
  google::protobuf::Map<int64_t, XSpace::Name>& table_;
  absl::flat_hash_map<std::string, int64_t> ids_;
};

struct ReadModule {
  Module module;
  std::vector<const Instruction*> instructions;
};

// A step is named after the last of its instructions that calls others or multiplies matrices, or
// else the last, among those that the framework has named.
const Instruction* ChiefOf(absl::Span<const Instruction* const> instructions) {
  const auto rank = [](const Instruction* x) {
    const bool is_heavy =
        !x->called.empty() || x->opcode == Opcode::kDot || x->opcode == Opcode::kConvolution;
    return std::tuple(x->metadata != nullptr, is_heavy, IsCostly(x->opcode), x->origin);
  };
  return instructions.empty() ? nullptr : std::ranges::max(instructions, {}, rank);
}

class Writer {
 public:
  explicit Writer(absl::Time start) : start_(start) {
    plane_.set_name("/device:CUSTOM:0");
    for (XSpace::Line* line : {&runs_, &steps_}) {
      line->set_id(line == &runs_ ? 1 : 2);
      line->set_name(line == &runs_ ? "XLA Modules" : "XLA Ops");  // Viewers look for these.
      line->set_start_nanoseconds(absl::ToUnixNanos(start));
    }
  }

  void Add(const TracedRun& run) {
    int64_t offset = absl::ToInt64Nanoseconds(run.start - start_);
    AddEvent(runs_, run.source->name, offset, absl::ToInt64Nanoseconds(run.elapsed));
    const std::vector<const Instruction*>& all = InstructionsOf(*run.source);
    for (const TracedRun::Step& step : run.steps) {
      std::vector<const Instruction*> own;
      for (const int32_t origin : step.origins) {
        if (origin >= 0 && origin < std::ssize(all)) own.push_back(all[origin]);
      }
      AddStep(run, step, own, offset);
      offset += step.nanoseconds;
    }
  }

  std::string Finish() const { return space_.SerializeAsString(); }

 private:
  const std::vector<const Instruction*>& InstructionsOf(const Source& source) {
    const auto [entry, is_new] = modules_.try_emplace(&source);
    if (absl::StatusOr<Module> module = is_new ? source.Read() : absl::CancelledError();
        module.ok()) {
      entry->second.module = *std::move(module);
      entry->second.instructions = hlod::InstructionsOf(entry->second.module);
    }
    return entry->second.instructions;
  }

  XSpace::Event& AddEvent(XSpace::Line& line, std::string_view name, int64_t offset,
                          int64_t nanoseconds) {
    XSpace::Event& event = *line.add_events();
    event.set_name_id(event_names_.IdOf(name));
    event.set_offset_picoseconds(offset * kPicosecondsPerNanosecond);
    event.set_picoseconds(nanoseconds * kPicosecondsPerNanosecond);
    return event;
  }

  void AddStep(const TracedRun& run, const TracedRun::Step& step,
               absl::Span<const Instruction* const> own, int64_t offset) {
    const Instruction* chief = ChiefOf(own);
    const bool is_named =
        chief != nullptr && chief->metadata != nullptr && !chief->metadata->op_name.empty();
    const std::string& hlo_name = chief != nullptr ? chief->name : step.kind;
    XSpace::Event& event =
        AddEvent(steps_, is_named ? chief->metadata->op_name : hlo_name, offset, step.nanoseconds);
    const auto stat = [&](std::string_view name) -> XSpace::Stat& {
      XSpace::Stat& added = *event.add_stats();
      added.set_name_id(stat_names_.IdOf(name));
      return added;
    };
    stat("hlo_op").set_text(hlo_name);
    stat("hlo_module").set_text(run.source->name);
    stat("hlo_category").set_text(step.kind);
    stat("calls").set_integer(step.calls);
    stat("tasks").set_integer(step.tasks);
    if (is_named) stat("tf_op").set_text(chief->metadata->op_name);
    if (chief != nullptr && !SourceLineOf(*chief).empty())
      stat("source").set_text(SourceLineOf(*chief));
  }

  absl::Time start_;
  XSpace space_;
  XSpace::Plane& plane_ = *space_.add_planes();
  XSpace::Line& runs_ = *plane_.add_lines();
  XSpace::Line& steps_ = *plane_.add_lines();
  Names event_names_{*plane_.mutable_event_names()};
  Names stat_names_{*plane_.mutable_stat_names()};
  absl::node_hash_map<const Source*, ReadModule> modules_;
};

}  // namespace

std::string WriteTrace(absl::Span<const TracedRun> runs) {
  if (runs.empty()) return "";
  Writer writer(std::ranges::min_element(runs, {}, &TracedRun::start)->start);
  for (const TracedRun& run : runs) writer.Add(run);
  return writer.Finish();
}

}  // namespace hlod::pjrt

// The flags of the `hlod` command.

#include <cstdlib>
#include <functional>
#include <iostream>
#include <string>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/log/initialize.h"
#include "absl/status/status.h"
#include "server/cli/commands.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace hlod::cli {
namespace {

constexpr char kDefaultAddress[] = "127.0.0.1:7470";
constexpr char kDefaultHttpAddress[] = "127.0.0.1:7471";
constexpr char kModuleHelp[] =
    "HLO text, or an HloModuleProto, HloProto or HloSnapshot in binary or text format; - for stdin";

using Action = std::function<absl::Status()>;

std::string DefaultCacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0') {
    return std::string(cache) + "/hlod/artifacts";
  }
  const char* home = std::getenv("HOME");
  return home == nullptr ? "" : std::string(home) + "/.cache/hlod/artifacts";
}

// Adds a subcommand whose flags live until `action`, which choosing it sets, has run.
template <typename Flags>
std::pair<CLI::App&, Flags&> AddCommand(CLI::App& parent, const char* name, const char* help,
                                        absl::Status (*run)(const Flags&), Action& action) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* command = parent.add_subcommand(name, help);
  command->callback([flags, run, &action] { action = [flags, run] { return run(*flags); }; });
  return {*command, *flags};
}

void AddSize(CLI::App& command, const char* name, int64_t& bytes, const char* help) {
  command.add_option(name, bytes, help)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE");
}

void AddCpuIsa(CLI::App& command, std::string& isa) {
  command.add_option("--cpu-isa", isa, "baseline, avx2 or avx512; default: this machine's best")
      ->envname("HLOD_CPU_ISA");
}

void AddServer(CLI::App& command, EndpointFlags& flags, const char* help) {
  command.add_option("--server", flags.server, help)->envname("HLOD_SERVER");
}

void AddModuleFlags(CLI::App& command, ModuleFlags& flags) {
  command.add_option("module", flags.path, kModuleHelp)->required();
  AddServer(command, flags.endpoint, "A daemon's address; default: work in this process");
  command.add_option("--cache-dir", flags.endpoint.cache_folder, "Without --server: a disk cache");
  AddCpuIsa(command, flags.endpoint.cpu_isa);
  command.add_option("--target", flags.target, "cpu or interpreter");
  command.add_option("--donate", flags.donate, "Arguments whose memory results may take over")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  command.add_option("--dump", flags.dump_folder, "Write each stage of the compile to this folder");
  command.add_flag("--no-cache", flags.no_cache, "Bypass every cache");
  command.add_flag("--verify-passes", flags.verify_passes, "Verify the module after each pass");
  command.add_option("--timeout", flags.timeout_seconds, "Seconds for a compile or a run; 0: none")
      ->check(CLI::NonNegativeNumber.description(""));
}

void AddServe(CLI::App& app, Action& action) {
  auto [command, flags] = AddCommand(app, "serve", "Run the daemon", Serve, action);
  DaemonOptions& daemon = flags.daemon;
  daemon.listen = kDefaultAddress;
  daemon.http = kDefaultHttpAddress;
  daemon.cache_folder = DefaultCacheFolder();
  command.add_option("--listen", daemon.listen, "HOST:PORT for gRPC");
  command.add_option("--http", daemon.http, "HOST:PORT for /metrics; empty for none");
  command.add_option("--cache-dir", daemon.cache_folder, "The disk cache; empty for none");
  AddCpuIsa(command, daemon.cpu_isa);
  AddSize(command, "--memory", daemon.memory_bytes, "For buffers and runs; 0: the machine's");
  AddSize(command, "--pool-size", daemon.pool_bytes, "Freed buffers kept for reuse");
  AddSize(command, "--memory-cache-size", daemon.memory_cache_bytes, "Programs kept in memory");
  command.add_option("--max-instructions", daemon.limits.max_instructions, "In one module");
  AddSize(command, "--max-constants", daemon.limits.max_constant_bytes, "In one module");
  command.add_option("--drain-seconds", flags.drain_seconds, "How long SIGTERM waits for calls");
  command.add_option("--log-level", flags.log_level, "The least that is logged")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
}

void AddRun(CLI::App& app, Action& action) {
  auto [command, flags] = AddCommand(app, "run", "Compile and run a module", Run, action);
  AddModuleFlags(command, flags.module);
  CLI::Option* inputs =
      command.add_option("inputs", flags.inputs, "A .npy file for each argument")->default_str("");
  command.add_flag("--random", flags.random_inputs, "Run on random arguments")->excludes(inputs);
  command.add_option("--seed", flags.seed, "For --random");
  command.add_option("--output", flags.output_folder, "Save the results here, as 0.npy, 1.npy...");
  command.add_flag("--profile", flags.profile, "Show the time of each step");
  command.add_option("--repeat", flags.repeat, "Show the compile's phases and the best of N runs")
      ->check(CLI::NonNegativeNumber.description(""));
  command
      .add_option("--tolerance", flags.tolerance, "Relative, for a snapshot; 0: by element type")
      ->check(CLI::NonNegativeNumber.description(""));
}

void AddCompile(CLI::App& app, Action& action) {
  auto [command, flags] = AddCommand(app, "compile", "Save a module's artifact", Compile, action);
  AddModuleFlags(command, flags.module);
  command.add_option("--architecture", flags.architecture, "Default: that of the daemon's device");
  command.add_option("-o,--output", flags.output, "Default: the module's file name with .hlod");
}

void AddOpt(CLI::App& app, Action& action) {
  auto [command, flags] = AddCommand(app, "opt", "Run passes, and print the HLO", Opt, action);
  command.add_option("module", flags.path, kModuleHelp);
  command.add_option("-p,--passes", flags.passes, "Names, with commas; default: the pipeline")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  command.add_flag("--list", flags.list, "Print the names of the passes");
  command.add_flag("--time", flags.time, "Show the time of each pass");
}

void AddStatus(CLI::App& app, Action& action) {
  auto [command, flags] = AddCommand(app, "status", "Show a daemon's state", ShowStatus, action);
  flags.server = kDefaultAddress;
  AddServer(command, flags, "The daemon's address");
}

int Main(int argc, char** argv) {
  CLI::App app("A compiler for XLA's HLO, as a service", "hlod");
  app.option_defaults()->always_capture_default();
  app.require_subcommand(1);
  Action action;
  for (const auto add : {AddServe, AddRun, AddCompile, AddOpt, AddStatus}) add(app, action);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  absl::InitializeLog();
  spdlog::set_default_logger(spdlog::stderr_color_mt("hlod"));
  spdlog::set_level(spdlog::level::off);
  const absl::Status status = action();
  if (!status.ok()) std::cerr << "hlod: " << status << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace hlod::cli

int main(int argc, char** argv) { return hlod::cli::Main(argc, argv); }

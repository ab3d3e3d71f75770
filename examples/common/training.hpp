#pragma once

// What the training examples share: their flags, their checkpoint and their history.

#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <talweg/talweg.hpp>

#include "common/world.hpp"

namespace example {

/// `own`, followed by --options and the flags of a Journal.
std::vector<Flag> with_journal_flags(std::vector<Flag> own);

/// The same, with --method. The example cannot give the methods in `unsuited` what they need.
std::vector<Flag> with_training_flags(std::vector<Flag> own, const std::set<std::string>& unsuited);

/// `shared`, then the settings in `tuned` for --method, then --options.
talweg::Options chosen_options(const CommandLine& flags, const std::string& shared,
                               const std::map<std::string, std::string>& tuned);

std::int32_t chosen_seed(const CommandLine& flags);

bool uses_method(const talweg::Optimizer& optimizer, const std::string& name);

/// The files of one run, which may be stopped and started again.
class Journal {
 public:
  /// Loads the checkpoint if there is one. `columns` follow step and seconds in the history.
  Journal(const World& world, const CommandLine& flags, talweg::Optimizer& optimizer,
          const std::string& columns, std::int64_t save_every);

  /// Calls `measure` with the clock stopped, so that a finer history does not seem slower.
  double untimed(const std::function<double()>& measure);

  /// Adds a row to the history.
  void record(const std::vector<double>& values);

  /// Saves if --checkpoint was given, and that is due or this step is the last. False if the run
  /// should end.
  bool go_on(bool is_last);

  /// For the line of results.
  const char* status() const { return interrupted_ ? "interrupted" : "finished"; }

  /// That this process has spent on training.
  double seconds() const;

 private:
  void open_history(const std::filesystem::path& path, const std::string& columns);

  const World& world_;
  talweg::Optimizer& optimizer_;
  std::int32_t seed_;
  std::optional<talweg::Checkpoints> checkpoints_;
  bool interrupted_ = false;
  std::ofstream history_;
  double earlier_seconds_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace example

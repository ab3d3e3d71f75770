#include "common/training.hpp"

#include <algorithm>
#include <cctype>
#include <limits>
#include <sstream>

#include "common/space.hpp"

namespace example {

namespace fs = std::filesystem;

std::vector<Flag> with_journal_flags(std::vector<Flag> own) {
  own.insert(
      own.end(),
      {{"options", "TEXT", "", "key=value words that override the tuned settings"},
       {"seed", "N", "0", "for the weights and the data"},
       {"checkpoint", "DIR", "", "save there, also on SIGUSR1 or SIGTERM, and resume from there"},
       {"checkpoint-options", "TEXT", "", "such as keep=5 or deadline_seconds=3500"},
       {"history", "FILE", "",
        "the CSV history; else history.csv in the checkpoint's "
        "folder, or PROGRAM_history.csv here"}});
  return own;
}

std::vector<Flag> with_training_flags(std::vector<Flag> own,
                                      const std::set<std::string>& unsuited) {
  std::string methods;
  for (const std::string& name : talweg::method_names()) {
    if (unsuited.count(name) == 0) methods += (methods.empty() ? "" : ", ") + name;
  }
  own.push_back({"method", "NAME", "adam", "with settings tuned for it: " + methods});
  return with_journal_flags(std::move(own));
}

talweg::Options chosen_options(const CommandLine& flags, const std::string& shared,
                               const std::map<std::string, std::string>& tuned) {
  std::string method = flags.text("method");
  std::transform(method.begin(), method.end(), method.begin(),
                 [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  talweg::Options options(shared);
  options.set("method", method);
  if (const auto found = tuned.find(method); found != tuned.end()) options.update(found->second);
  return options.update(flags.text("options"));
}

std::int32_t chosen_seed(const CommandLine& flags) {
  using Limits = std::numeric_limits<std::int32_t>;
  return static_cast<std::int32_t>(flags.integer("seed", Limits::min(), Limits::max()));
}

bool uses_method(const talweg::Optimizer& optimizer, const std::string& name) {
  return optimizer.resolved_options().rfind("method=" + name + " ", 0) == 0;
}

Journal::Journal(const World& world, const CommandLine& flags, talweg::Optimizer& optimizer,
                 const std::string& columns, std::int64_t save_every)
    : world_(world), optimizer_(optimizer), seed_(chosen_seed(flags)) {
  const fs::path folder = flags.text("checkpoint");
  fs::path history = flags.text("history");
  if (history.empty()) {
    history = folder.empty() ? fs::path(flags.program() + "_history.csv") : folder / "history.csv";
  }
  if (!folder.empty()) {
    checkpoints_.emplace(folder.string(), talweg::Options("signals=both")
                                              .set("every", save_every)
                                              .update(flags.text("checkpoint-options")));
    optimizer.add_extra("seed", {&seed_, {}});
    const talweg::ResumeReport resumed = checkpoints_->resume(optimizer);
    for (const auto& [path, reason] : resumed.passed_over)
      world.print("passed over: %s\n", reason.c_str());
    if (seed_ != chosen_seed(flags))
      throw std::invalid_argument(resumed.path + " is of a run with --seed " +
                                  std::to_string(seed_));
    if (resumed) {
      world.print("resumed from %s at step %lld\n", resumed.path.c_str(),
                  static_cast<long long>(optimizer.step_count()));
    }
  } else if (!flags.text("checkpoint-options").empty()) {
    throw std::invalid_argument("--checkpoint-options needs --checkpoint");
  }
  world.together([&] {
    if (world.rank == 0) open_history(history, columns);
  });
}

void Journal::open_history(const fs::path& path, const std::string& columns) {
  // Rows after the checkpoint are about to be computed again. Any other line stays as it is.
  std::string kept;
  std::ifstream old(path);
  for (std::string line; optimizer_.step_count() > 0 && std::getline(old, line);) {
    std::istringstream row(line);
    std::int64_t step = 0;
    char comma = 0;
    double seconds = 0;
    if (row >> step && step > optimizer_.step_count()) continue;
    if (row >> comma >> seconds) earlier_seconds_ = seconds;
    kept += line + "\n";
  }
  if (kept.empty()) kept = "step,seconds," + columns + "\n";
  history_.open(path);
  history_.precision(10);
  if (!(history_ << kept << std::flush)) throw std::runtime_error("cannot write " + path.string());
}

double Journal::untimed(const std::function<double()>& measure) {
  Space().fence();
  const auto paused = std::chrono::steady_clock::now();
  const double value = measure();
  start_ += std::chrono::steady_clock::now() - paused;
  return value;
}

void Journal::record(const std::vector<double>& values) {
  world_.together([&] {
    if (world_.rank != 0) return;
    history_ << optimizer_.step_count() << ',' << earlier_seconds_ + seconds();
    for (const double value : values) history_ << ',' << value;
    if (!(history_ << std::endl)) throw std::runtime_error("cannot write the history");
  });
}

bool Journal::go_on(bool is_last) {
  if (!checkpoints_) return !is_last;
  const talweg::CheckpointReport report = checkpoints_->update(optimizer_);
  if (is_last && !report.saved) checkpoints_->save(optimizer_);
  interrupted_ = report.should_stop() && !is_last;
  if (is_last || interrupted_) world_.note_fallback(optimizer_);
  return !is_last && !interrupted_;
}

double Journal::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace example

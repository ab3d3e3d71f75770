#pragma once

#include "command/coupling/run.hpp"

namespace talweg::command {

/// Reads the files that the flags of `init` name, and writes the setup's folder. Collective.
class Founder {
 public:
  Founder(const World& world, const Arguments& arguments, Setup& setup, fs::path folder);

  /// Reads the starts into a run, and says what they hold.
  std::string fill_starts(const Run& run);

  /// On rank 0: the answers of any runs that the starts belong to.
  const std::vector<TakenFile>& used_up_files() const { return used_up_files_; }

 private:
  struct Start {
    Source source;
    ArrayFile file;
    Mask mask;
  };

  Source only_source(const std::string& text) const;
  void add_start(const std::string& name, const std::string& text);
  bool claim(const std::string& file, const std::string& name, std::int64_t part);
  void check_precision(const ArrayFile& start, const std::string& copy, const Slab& scratch) const;
  void add_array(const std::string& name, const std::string& role, const std::string& text);
  void add_columns(const std::string& name);
  void complete_prior(const std::string& name);
  void add_template(const std::string& path);
  void complete_bounds(const std::string& name);
  std::string describe_start(const std::string& name, const Slab& values) const;
  std::int64_t project(const std::string& name, const Slab& values) const;

  const World& world_;
  const Arguments& arguments_;
  Setup& setup_;
  fs::path folder_;
  std::map<std::string, Start> starts_;
  std::map<std::string, Slab> arrays_;
  /// For each file of the run, the parameters in it, with the files of their starts.
  std::map<std::string, std::vector<std::pair<std::string, std::string>>> claims_;
  std::vector<TakenFile> used_up_files_;
};

}  // namespace talweg::command

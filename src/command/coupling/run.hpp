#pragma once

// A coupled run in memory. Everything here is collective.

#include <set>

#include <talweg/optimizer.hpp>

#include "command/coupling/mask.hpp"
#include "command/coupling/run_folder.hpp"
#include "methods/method.hpp"

namespace talweg::command {

/// Within the run's folder, where the files of directions and of standard errors go.
inline constexpr const char* direction_folder = "direction";
inline constexpr const char* errors_folder = "standard_errors";
inline constexpr const char* points_folder = "points";
inline constexpr const char* log_name = "log.csv";

/// A run with at most so many entries shows their values, in its log and at its end.
inline constexpr std::int64_t few_entries = 32;

/// Within the setup's folder.
inline constexpr const char* starts_folder = "start";
inline constexpr const char* templates_folder = "templates";
inline constexpr const char* arrays_name = "arrays.h5";

/// Reads one of a parameter's arrays from there, such as "lower", into a twin of `like`. The slab
/// has no data if the parameter has no such array.
Slab read_stored(const World& world, const Setup& setup, const fs::path& setup_folder,
                 const std::string& name, const std::string& role, const Slab& like);

const Method& method_of(const Setup& setup);
bool takes_differences(const Setup& setup);

/// Finds the sources that a text names on rank 0, for all ranks. `check` sees each of them there.
std::vector<Source> find_together(const World& world, const std::string& text,
                                  const std::function<void(const Source&)>& check = {});

/// Examines an array on rank 0, for all ranks.
ArrayFile examine_together(const World& world, const Source& source, const Expectation& expected);

/// Memory for this rank's part of a parameter.
Slab slab_for(const World& world, const Setup& setup, const Encoding& encoding);

/// A draft on rank 0, whose path all ranks know.
class SharedDraft {
 public:
  SharedDraft(const World& world, const RunFolder& folder, std::int64_t number);

  fs::path path() const { return path_; }
  const Draft& on_root() const { return *draft_; }

 private:
  std::optional<Draft> draft_;
  std::string path_;
};

struct Field {
  ArrayFile model;  ///< the start's file, whose format every output has
  Slab values, gradient;
  Mask mask;

  /// What is known of another file with a value for each entry.
  Expectation like_values() const {
    Expectation expected{&model, values.global_shape};
    expected.names = model.names;
    return expected;
  }
};

class Run {
 public:
  enum class Outputs { intact, missing, changed };

  /// Declares the problem. The parameters' values are not set. `log` may be empty.
  Run(const World& ranks, const Setup& declared, const fs::path& setup_folder,
      const std::string& log);

  const World& world;
  const Setup& setup;
  const Method& method;
  std::map<std::string, Field> fields;
  Optimizer optimizer;

  /// While a product is asked for, its direction or its result.
  Slab product_slab(const std::string& name, Tensor ProductArrays::*which) const;

  /// Writes the solver's files into a draft, and lists them in `progress`, whose status and points
  /// say what those are. Of the points up to `last_written`, it writes only the folders that the
  /// run's `folder` lacks.
  void write_outputs(const fs::path& draft, const fs::path& folder, std::int64_t last_written,
                     Progress& progress);

  /// Writes those files and the checkpoint, and describes the run as it now stands.
  Progress write_state(const fs::path& draft, const fs::path& folder, std::int64_t last_written,
                       const StepReport& report);

  /// Whether the folder of some point is gone.
  bool lacks_folder(const fs::path& folder, std::int64_t point) const;

  /// Throws if a template cannot be filled. It is for rank 0 alone.
  std::string fill_deck(const std::string& name) const;

  /// Compares the files in the run's folder with what they should hold. `culprit` names one that
  /// is not intact.
  Outputs check_outputs(const fs::path& folder, std::string& culprit) const;

 private:
  struct Output {
    const Field* field;
    std::string name;  ///< the parameter's
    fs::path folder;   ///< within the run's
    Slab slab;
  };

  /// The parameters, and any direction.
  std::vector<Output> requested_outputs() const;

  void declare(const std::string& name, const fs::path& setup_folder);
  void write_files(const std::vector<Output>& outputs, const fs::path& outbox, bool only_lists,
                   std::set<std::string>& names) const;
  void write_point(const fs::path& outbox, const fs::path& within, bool only_lists,
                   std::set<std::string>& names) const;

  /// A name for each entry, or none if there are more than a few.
  std::vector<std::string> names_of_few() const;
  std::string describe_results(const std::vector<Output>& errors) const;

  fs::path setup_folder_;
};

}  // namespace talweg::command

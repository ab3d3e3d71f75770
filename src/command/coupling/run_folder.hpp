#pragma once

// The folder of a coupled run. Nothing here is collective, so rank 0 alone changes it.
//
//   RUN/NAME.npy, …       the parameters, for the solver to read
//   RUN/points/K/         with --batch, the same for point K
//   RUN/state/setup/      setup.json, the arrays of bounds and the like, and the starts' headers
//   RUN/state/N/          after evaluation N: checkpoint.h5, progress.json and publication.json
//
// A step writes everything into a draft, which one rename turns into state/N. It then moves the
// solver's files from there into place, and writes publication.json. Whoever finds that missing
// finishes the job.

#include "command/coupling/progress.hpp"
#include "command/coupling/setup.hpp"
#include "command/formats/input_file.hpp"

namespace talweg::command {

/// A folder that is removed unless it has been renamed.
class Draft {
 public:
  Draft(const fs::path& state, std::int64_t number);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

class RunFolder {
 public:
  static constexpr const char* checkpoint_name = "checkpoint.h5";
  static constexpr const char* outbox_name = "outbox";  ///< in a draft, the solver's files

  explicit RunFolder(const std::string& path);

  const fs::path& path() const { return path_; }
  fs::path state() const { return path_ / "state"; }
  fs::path setup_folder() const { return state() / "setup"; }
  fs::path after(std::int64_t evaluation) const { return state() / to_text(evaluation); }

  /// The last evaluation that has been taken; 0 after `init`, and nothing before it.
  std::optional<std::int64_t> latest() const;

  /// The same, and throws if there is no run.
  std::int64_t require_latest() const;

  /// Waits until no other process is changing the run, and keeps them out from now on.
  void lock();

  /// Moves the folder "setup" out of a draft.
  void commit_setup(const Draft& draft, const Setup& setup) const;

  /// Makes the draft the run's state. Throws if another process has taken that evaluation.
  void commit(const Draft& draft, const Progress& progress) const;

  bool is_published(std::int64_t evaluation) const;

  /// Puts the files of a committed step in place, unless they are, and removes older states.
  void publish(std::int64_t evaluation) const;

  /// Replaces the files of a published step by those of a draft. With `was_wrong`, whatever has
  /// been computed from the old ones becomes stale.
  void publish_again(const Draft& draft, std::int64_t evaluation, bool was_wrong) const;

  /// Whether the folder has been copied since that step was published, or since `note_copy`.
  bool is_new_copy(std::int64_t evaluation) const;

  /// If so, records the time, so that files which are written from now on are known to be new.
  void note_copy(std::int64_t evaluation) const;

  /// Throws if there is no run, and the folder "state" holds files that are not Talweg's.
  void refuse_foreign_state() const;

  Setup setup() const;
  Progress progress(std::int64_t evaluation) const;
  Publication publication(std::int64_t evaluation) const;

 private:
  void deliver(const fs::path& outbox, std::int64_t evaluation, Publication publication) const;
  void date(std::int64_t evaluation, Publication publication) const;

  fs::path path_;
  std::optional<Descriptor> lock_;
};

struct FileStamp {
  std::uint64_t hash = 0;  ///< of its inode, size and time; 0 if there is no such file
  FileTime time = 0;       ///< of its last change

  static FileStamp of(const fs::path& path);
};

}  // namespace talweg::command

#pragma once

#include <functional>
#include <optional>

#include "checkpoint/file.hpp"
#include "checkpoint/packer.hpp"

namespace talweg::detail {

/// The most bytes of an array in one call to HDF5. Tests lower it.
inline std::int64_t longest_transfer = std::int64_t{4} << 20;

/// Moves whole arrays between the ranks' LocalParts and a file, which sees only long runs.
///
/// A rank with the file open moves its patches itself if each is one run, and reads them
/// itself if their rows are long. Other arrays are first
/// dealt out in stretches among the ranks that have it open. MPI-IO's collective calls would do the
/// same, but some versions corrupt interleaved writes, and an error in one can hang.
///
/// Calls are collective. After an error a rank keeps taking part, until `finish` tells all.
class Mover {
 public:
  /// `file` is open on the first `openers` ranks, and null on the others.
  Mover(const Executor& executor, const Comm& comm, File* file, int openers);

  /// Adds the terms of what this rank writes to the array's checksum.
  void write(const ArrayName& name, StoredArray& array);

  void read(const ArrayName& name, const StoredArray& array);

  /// Throws on every rank if a call has failed on any.
  void finish();

 private:
  /// What this rank sends to each opener, or gets from it, in one round; and the reverse.
  struct Round {
    Interval stretch{0, 0};  ///< this rank's
    std::vector<Share> shares;
    std::vector<std::int64_t> runs;  ///< that the others want of the stretch
    Offsets own, theirs;             ///< elements
  };

  using Visit = std::function<void(const Share&, void* elements)>;

  template <class Work>
  void attempt(const Work& work);

  void select(const ArrayName& name, const StoredArray& array);
  bool lies_in_runs(const StoredArray& array, bool takes_part) const;
  bool has_long_rows(const StoredArray& array) const;
  void read_rows(const StoredArray& array);
  void for_runs(const StoredArray& array, const Visit& visit);
  void for_rounds(const StoredArray& array, bool takes_part,
                  const std::function<void(Round&)>& visit);
  void copy_runs(const Round& round, ScalarType type, bool into_stretch);

  const Executor& executor_;
  const Comm& comm_;
  File* file_;
  int openers_;
  Packer packer_;
  std::vector<std::byte> stretch_, own_, theirs_;
  std::optional<Error> error_;
};

}  // namespace talweg::detail

#pragma once

#include <functional>
#include <optional>

#include "checkpoint/file.hpp"
#include "checkpoint/packer.hpp"

namespace talweg::detail {

/// The maximum number of bytes of an array in one call to HDF5. Tests lower the limit.
inline std::int64_t longest_transfer = std::int64_t{4} << 20;

/// Transfers arrays between the ranks' LocalParts and a file, so that the file is accessed only in
/// long contiguous runs. A rank that has the file open is called an opener.
///
/// Rank 0 alone reads or writes a replicated array. For a distributed array, each opener transfers
/// its own patches directly if every patch is one run, and also reads them directly if their rows
/// are long. Otherwise the array is redistributed in rounds: in each round, each opener reads or
/// writes one contiguous stretch of the array, and exchanges the elements with the ranks that hold
/// them. MPI-IO's collective calls would do the same, but some versions corrupt interleaved writes,
/// and an error inside such a call can hang.
///
/// All calls are collective. After an error, a rank keeps taking part in the communication until
/// `finish` throws the error on every rank.
class Mover {
 public:
  /// `file` is open on the first `openers` ranks, and null on the others.
  Mover(const Executor& executor, const Comm& comm, File* file, int openers);

  /// Writes an array, and adds the checksum terms of the elements that this rank writes to
  /// `array.checksum`.
  void write(const ArrayName& name, StoredArray& array);

  void read(const ArrayName& name, const StoredArray& array);

  /// Throws on every rank if a call has failed on any.
  void finish();

 private:
  /// The plan for one round of redistribution: what this rank exchanges with each opener, and what
  /// each rank exchanges with this rank in its role as an opener.
  struct Round {
    Interval stretch{0, 0};  ///< the run that this rank reads or writes in the file
    /// For each rank, the elements of this rank's patches that lie in that rank's stretch.
    std::vector<Share> shares;
    /// The begin and end of each run of `stretch` that some rank holds.
    std::vector<std::int64_t> runs;
    Offsets own, theirs;  ///< offsets by rank into `own_` and `theirs_`, in elements
  };

  using Visit = std::function<void(const Share&, void* elements)>;

  /// Runs `work` unless an error is already stored, and stores any error that `work` throws.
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

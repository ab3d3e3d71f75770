#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <talweg/communicator.hpp>
#include <talweg/copy.hpp>

namespace talweg {

namespace detail {
struct GatherRanks;
struct Accumulation;
}  // namespace detail

/// Named tensors that are gathered together, such as "scores" and "labels".
using NamedTensors = std::map<std::string, Tensor>;

/// Options for concatenating the ranks' tensors.
struct GatherOptions {
  /// The fill value with which every axis but the first is padded to its longest extent. Without a
  /// fill value, the extents of those axes must agree.
  std::optional<double> pad;

  /// Keeps only the first `total` rows, to drop the samples that a sampler repeated. It is an error
  /// if there are fewer rows.
  std::optional<std::int64_t> total;
};

/// Brings predictions and metrics from every rank to every rank.
///
/// Tensors may be of float, double or 32- or 64-bit integers, in any layout. Results are row-major,
/// own their memory, and convert with `to_view`. Every call is collective, and throws on all ranks
/// or on none.
class Gatherer {
 public:
  /// Makes a Gatherer for the ranks of `communicator`, which is duplicated. Collective.
  Gatherer(const Execution& execution, const Communicator& communicator);

  /// Movable, but not copyable. A moved-from object can only be destroyed or assigned to.
  Gatherer(Gatherer&&) noexcept;

  /// Releases this object's state, as the destructor does, and takes over the other object's state.
  Gatherer& operator=(Gatherer&&) noexcept;

  /// The destructor does not wait for other ranks.
  ~Gatherer();

  /// Joins the ranks' tensors along axis 0, in rank order. A scalar counts as one row. Lengths may
  /// differ, and a tensor without rows may have any shape.
  Tensor concatenate(const Tensor& own, const GatherOptions& options = {}) const;

  /// Like `concatenate`, for each of several named tensors. All ranks must pass the same names.
  NamedTensors concatenate_all(const NamedTensors& own, const GatherOptions& options = {}) const;

  /// Returns the weighted mean over the ranks, Σ(weight·value)/Σweight. The value of a rank with
  /// weight 0 is ignored.
  double mean(double value, double weight = 1) const;

  /// Like `mean`, for each of several named numbers. All ranks must pass the same names.
  std::map<std::string, double> mean_all(const std::map<std::string, double>& values,
                                         double weight = 1) const;

  /// Returns the weighted mean over the ranks of each element, as a tensor of doubles. `values`
  /// must have the same shape on every rank.
  Tensor mean(const Tensor& values, double weight = 1) const;

 private:
  std::unique_ptr<detail::GatherRanks> ranks_;
};

/// How a data set of samples 0, 1, 2, … was distributed over P ranks.
enum class SampleOrder : int {
  blocked = 0,      ///< rank 0 took the first samples, rank 1 the next, and so on
  round_robin = 1,  ///< rank r took r, r + P, r + 2P, …
  batched = 2,      ///< each step's batch was the next samples, split among the ranks in order
  indexed = 3,      ///< `add` is given each row's sample index
};

/// Collects the rows that an evaluation loop produces, and puts them back in the data set's order.
class Accumulator {
 public:
  /// Makes an empty accumulator for samples that were distributed as `order` says. Collective.
  Accumulator(const Execution& execution, const Communicator& communicator, SampleOrder order,
              const GatherOptions& options = {});

  /// Movable, but not copyable. A moved-from object can only be destroyed or assigned to.
  Accumulator(Accumulator&&) noexcept;

  /// Releases this object's state, as the destructor does, and takes over the other object's state.
  Accumulator& operator=(Accumulator&&) noexcept;

  /// Drops the rows that `finish` has not gathered.
  ~Accumulator();

  /// Keeps a copy of one step's tensors, which must all have the same number of rows. This call is
  /// not collective, so ranks may take different numbers of steps. With several ranks, an error is
  /// stored, and `finish` throws it.
  ///
  /// `indices` gives each row's sample index, and is only for SampleOrder::indexed. A sample that
  /// is added twice is kept once, and a missing sample is an error.
  void add(const NamedTensors& batch, const Tensor& indices = {});

  /// Gathers every rank's rows, and empties the accumulator. Collective.
  ///
  /// If this throws an error that `add` stored, the order of the rows is no longer known, so the
  /// accumulator is emptied in that case too. With SampleOrder::indexed the rows are kept instead.
  NamedTensors finish();

 private:
  std::unique_ptr<detail::Accumulation> state_;
};

}  // namespace talweg

#include "comm/concatenation.hpp"

#include <cmath>
#include <numeric>

#include "comm/agreement.hpp"
#include "comm/staged.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

std::string title(const std::string& name) { return name.empty() ? "the tensor" : quote(name); }

/// The type and shape of one name's tensors after concatenation, either on one rank or over all
/// ranks.
struct Outline {
  ScalarType type = ScalarType::none;
  Shape shape{0};
  Offsets rows;  ///< the row at which each rank's part starts
};

/// Adds `more` rows to `shape`, widening its other axes if they may be padded.
void extend(Shape& shape, const Shape& more, bool pad, const std::string& name, std::int64_t rank) {
  if (shape[0] == 0 && (more[0] > 0 || more.rank() > shape.rank())) {
    shape = more;
    return;
  }
  if (more[0] == 0) return;
  for (int axis = 1; axis < std::max(shape.rank(), more.rank()); ++axis) {
    if (shape.rank() != more.rank() || (!pad && shape[axis] != more[axis])) {
      fail(ErrorCode::ranks_disagree, title(name), " is ", more, " on rank ", rank,
           ", after rows that make ", shape,
           shape.rank() == more.rank() ? "; give a fill value to pad the other axes" : "");
    }
    shape[axis] = std::max(shape[axis], more[axis]);
  }
  shape[0] += more[0];
}

void take_type(Outline& outline, ScalarType type, const std::string& name, std::int64_t rank) {
  if (outline.type != ScalarType::none && outline.type != type) {
    fail(ErrorCode::ranks_disagree, title(name), " is of ", type, " on rank ", rank,
         ", after rows of ", outline.type);
  }
  outline.type = type;
}

/// Encodes this rank's tensors as integers for the other ranks. For each name, the encoding has the
/// name's length and characters, then the element type, the number of axes and the extents.
std::vector<std::int64_t> announce(const Stacks& own, bool pad, int rank) {
  std::vector<std::int64_t> words;
  for (const auto& [name, tensors] : own) {
    Outline outline;
    for (const Tensor& tensor : tensors) {
      take_type(outline, tensor.type, name, rank);
      extend(outline.shape, tensor.shape, pad, name, rank);
    }
    words.push_back(length(name));
    words.insert(words.end(), name.begin(), name.end());
    words.insert(words.end(), {static_cast<std::int64_t>(outline.type), outline.shape.rank()});
    words.insert(words.end(), outline.shape.begin(), outline.shape.end());
  }
  return words;
}

/// Gathers the results of `announce`, and computes each name's Outline over all ranks. Every rank
/// examines the same data, so a mismatch throws on all ranks.
std::map<std::string, Outline> outline_all(const Comm& comm, const std::vector<std::int64_t>& own,
                                           bool pad, bool may_abstain) {
  Offsets starts = comm.all_gathered({length(own)});
  starts.insert(starts.begin(), 0);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::int64_t> words(starts.back());
  std::copy(own.begin(), own.end(), words.begin() + starts[comm.rank()]);
  comm.all_gather(words.data(), starts, ScalarType::int64);

  std::map<std::string, Outline> outlines;
  constexpr std::int64_t missing = -1;
  for (int rank = 0; rank < comm.size(); ++rank) {
    for (const std::int64_t* at = words.data() + starts[rank];
         at < words.data() + starts[rank + 1];) {
      const std::string name(at + 1, at + 1 + at[0]);
      at += 1 + at[0];
      const Shape shape = Shape::from(at + 2, static_cast<int>(at[1]));
      Outline& outline = outlines[name];
      take_type(outline, static_cast<ScalarType>(at[0]), name, rank);
      extend(outline.shape, shape, pad, name, rank);
      outline.rows.resize(comm.size() + 1, missing);
      outline.rows[rank + 1] = shape[0];
      at += 2 + shape.rank();
    }
  }
  for (auto& [name, outline] : outlines) {
    outline.rows[0] = 0;
    for (int rank = 0; rank < comm.size(); ++rank) {
      if (outline.rows[rank + 1] == missing && !(may_abstain && starts[rank] == starts[rank + 1])) {
        fail(ErrorCode::ranks_disagree, title(name), " is missing on rank ", rank);
      }
      outline.rows[rank + 1] =
          outline.rows[rank] + std::max<std::int64_t>(outline.rows[rank + 1], 0);
    }
  }
  return outlines;
}

void check_pad(double pad, ScalarType type) {
  const double limit = type == ScalarType::int32 ? 0x1p31 : 0x1p63;
  const bool fits = is_real(type) ? type == ScalarType::float64 || !std::isfinite(pad) ||
                                        std::isfinite(static_cast<float>(pad))
                                  : pad == std::floor(pad) && pad >= -limit && pad < limit;
  if (!fits) fail(ErrorCode::invalid_argument, "the fill value ", pad, " does not fit ", type);
}

/// Copies this rank's tensors into `all`, starting at `row`. Rows past the end of `all` are
/// dropped.
void place_own(const Executor& executor, const Tensor& all, std::int64_t row,
               const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors) {
    Region region = whole(tensor.shape);
    region.extents[0] = std::min(tensor.shape[0], all.shape[0] - row);
    if (region.extents.count() > 0) {
      const Tensor kept = slice(tensor, region);
      region.offset[0] = row;
      copy(executor, slice(all, region), kept);
    }
    row += region.extents[0];
  }
}

}  // namespace

Tensor as_rows(const Executor& executor, const Tensor& tensor, const std::string& name) {
  executor.check_reachable(tensor, title(name));
  Tensor rows = tensor;
  if (tensor.rank() == 0) rows.shape = rows.strides = {1};
  return rows;
}

void check_total(std::optional<std::int64_t> total, std::int64_t rows) {
  if (total && (*total < 0 || *total > rows)) {
    fail(ErrorCode::invalid_argument, "the total is ", *total, ", but the ranks have ", rows,
         " rows");
  }
}

std::map<std::string, Tensor> concatenate(const Executor& executor, const Comm& comm,
                                          const Stacks& own, std::optional<double> pad,
                                          std::optional<std::int64_t> total, bool may_abstain) {
  std::vector<std::int64_t> announcement;
  collectively(comm, [&] { announcement = announce(own, pad.has_value(), comm.rank()); });
  std::map<std::string, Outline> outlines =
      outline_all(comm, announcement, pad.has_value(), may_abstain);
  for (auto& [name, outline] : outlines) {
    check_total(total, outline.shape[0]);
    if (pad) check_pad(*pad, outline.type);
    outline.shape[0] = total.value_or(outline.shape[0]);
    for (std::int64_t& row : outline.rows) row = std::min(row, outline.shape[0]);
  }

  std::map<std::string, Tensor> results;
  Staging staging;
  collectively(comm, [&] {
    std::int64_t longest = 0;
    for (const auto& [name, outline] : outlines) {
      check_shape(outline.shape, "the result");
      const Tensor& all = results[name] =
          executor.allocate("talweg::gathered", outline.type, outline.shape);
      if (pad) fill(executor, all, *pad);
      if (own.count(name) > 0) place_own(executor, all, outline.rows[comm.rank()], own.at(name));
      longest = std::max(longest, all.size() * size_of(all.type));
    }
    if (comm.size() > 1) staging = {executor, longest};
  });
  for (auto& [name, outline] : outlines) {
    const Tensor& all = results[name];
    if (all.size() == 0 || comm.size() == 1) continue;
    for (std::int64_t& row : outline.rows) row *= all.strides[0];
    gather_shares(executor, comm, all.data, outline.rows, all.type, staging);
  }
  executor.fence();
  return results;
}

}  // namespace talweg::detail

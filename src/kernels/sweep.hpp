#pragma once

#include <cstdint>
#include <vector>

#include "core/table.hpp"

namespace talweg::detail {

/// The number of elements in a tile. A tile is the work of one GPU team and, on any back end, the
/// range of one partial sum.
inline constexpr std::int64_t tile_size = 4096;

/// A part of a segment that two nested loops can walk: `rows` rows of `length` elements, in each of
/// N operands. Element i of row r of operand k is first[k][r·row_step[k] + i·step[k]].
template <class T, int N>
struct Run {
  T* first[N];
  std::int64_t step[N];
  std::int64_t length;
  std::int64_t row_step[N];
  std::int64_t rows;

  std::int64_t size() const { return rows * length; }
};

/// The view of a Sweep that a kernel captures.
struct SweepView {
  struct Segment {
    std::int64_t begin;     ///< the index of its first element in the whole sweep
    std::int32_t owner;     ///< selects the operation that applies to it
    std::int32_t geometry;  ///< its start in `geometries`, or -1 if all operands are dense
  };

  std::int64_t size = 0;
  std::int64_t segment_count = 0;
  DevicePointer<const Segment> segments;  ///< ends with a sentinel that begins at `size`
  DevicePointer<void* const> operands;
  /// For each strided segment: the number of axes, and then for each axis, innermost first, the
  /// extent followed by one stride for each operand.
  DevicePointer<const std::int64_t> geometries;

  /// The part of a range of the sweep that lies in one segment. [from, to) counts from the start of
  /// the segment, and `end` is the end of the whole range, counted from the start of the sweep.
  struct Share {
    std::int64_t segment, from, to, end;

    KOKKOS_FORCEINLINE_FUNCTION explicit operator bool() const { return from < to; }
  };

  /// The first Share of the sweep's elements [begin, end). `next` gives the following ones, and
  /// then a Share that converts to false.
  KOKKOS_FORCEINLINE_FUNCTION Share first(std::int64_t begin, std::int64_t end) const {
    return share(segment_at(begin), begin, end < size ? end : size);
  }

  KOKKOS_FORCEINLINE_FUNCTION Share next(const Share& last) const {
    return share(last.segment + 1, segments[last.segment + 1].begin, last.end);
  }

  /// The Run that starts at element `index` of a segment. It stops at element `end`, or earlier
  /// where the layout requires.
  template <class T, int N>
  KOKKOS_FORCEINLINE_FUNCTION Run<T, N> run_at(std::int64_t segment, std::int64_t index,
                                               std::int64_t end) const {
    Run<T, N> run;
    const std::int64_t wanted = end - index;
    run.length = wanted;
    run.rows = 1;
    const std::int64_t geometry = segments[segment].geometry;
    for (int k = 0; k < N; ++k) {
      run.first[k] = static_cast<T*>(operands[segment * N + k]) + (geometry < 0 ? index : 0);
      run.step[k] = geometry < 0 ? 1 : geometries[geometry + 2 + k];
      run.row_step[k] = 0;
    }
    if (geometry < 0) return run;
    const std::int64_t rank = geometries[geometry];
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      const std::int64_t row = geometry + 1 + axis * (N + 1);
      const std::int64_t extent = geometries[row];
      const std::int64_t outer = axis + 1 < rank ? index / extent : 0;
      const std::int64_t position = index - outer * extent;
      if (axis == 0 && extent - position < run.length) run.length = extent - position;
      if (axis == 1 && run.length == geometries[geometry + 1]) {
        run.rows =
            wanted / run.length < extent - position ? wanted / run.length : extent - position;
        for (int k = 0; k < N; ++k) run.row_step[k] = geometries[row + 1 + k];
      }
      for (int k = 0; k < N; ++k) run.first[k] += position * geometries[row + 1 + k];
      index = outer;
    }
    return run;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION Share share(std::int64_t segment, std::int64_t begin,
                                          std::int64_t end) const {
    if (begin >= end) return {};
    const std::int64_t start = segments[segment].begin;
    const std::int64_t stop = segments[segment + 1].begin;
    return {segment, begin - start, (end < stop ? end : stop) - start, end};
  }

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t segment_at(std::int64_t element) const {
    std::int64_t low = 0;
    for (std::int64_t high = segment_count; high - low > 1;) {
      const std::int64_t middle = (low + high) / 2;
      (segments[middle].begin <= element ? low : high) = middle;
    }
    return low;
  }
};

/// The elements of many tensors laid end to end, so that one launch covers them all.
///
/// A sweep is a list of segments. A segment is a few tensors of one shape and type, its operands,
/// which a kernel walks together in the memory order of the first operand. Neighbouring axes are
/// merged where every operand's strides allow it.
///
/// Each segment has an owner: an index, such as that of a parameter, which selects the operation to
/// apply (see Operations) and the sums to add to (see Sums). Segments may share an owner.
class Sweep {
 public:
  class Builder {
   public:
    /// Appends a segment. All segments must have the same number of operands.
    void add(std::int64_t owner, const std::vector<Tensor>& operands);

   private:
    friend class Sweep;
    std::int64_t size_ = 0;
    std::vector<SweepView::Segment> segments_;
    std::vector<void*> operands_;
    std::vector<std::int64_t> geometries_;
  };

  Sweep() = default;
  Sweep(const Executor& executor, Builder builder);

  /// A sweep of one segment, whose owner is 0.
  static Sweep single(const Executor& executor, const std::vector<Tensor>& operands);

  /// Moves one operand of every segment in memory, by `bytes_for(owner)`.
  template <class BytesFor>
  void shift(std::int64_t operand, const BytesFor& bytes_for) {
    if (segment_count() == 0) return;
    const std::int64_t each = operands_.size() / segment_count();
    void** addresses = operands_.edit();
    for (std::int64_t k = 0; k < segment_count(); ++k) {
      void*& address = addresses[k * each + operand];
      address = static_cast<std::byte*>(address) + bytes_for(segments_[k].owner);
    }
    operands_.send(operands_.size());
  }

  std::int64_t size() const { return view_.size; }
  std::int64_t tile_count() const { return divide_up(size(), tile_size); }

  /// How many host threads share the tiles. Waking one takes about as long as four tiles do.
  std::int64_t task_count(const Executor& executor) const {
    return std::min<std::int64_t>(executor.concurrency(), divide_up(tile_count(), 4));
  }
  std::int64_t segment_count() const { return view_.segment_count; }
  const SweepView::Segment& segment(std::int64_t index) const { return segments_[index]; }
  const SweepView& view() const { return view_; }

  Sweep(Sweep&&) = default;
  Sweep& operator=(Sweep&&) = default;

 private:
  Table<SweepView::Segment> segments_;
  Table<void*> operands_;
  Table<std::int64_t> geometries_;
  SweepView view_;
};

}  // namespace talweg::detail

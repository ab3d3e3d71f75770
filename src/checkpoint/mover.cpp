#include "checkpoint/mover.hpp"

#include <utility>

#include "checkpoint/checksum.hpp"
#include "checkpoint/routes.hpp"
#include "comm/agreement.hpp"
#include "core/hash.hpp"

namespace talweg::detail {
namespace {

/// After an error, a rank keeps taking part in the communication, and `run` throws at its end.
class Mover {
 public:
  Mover(const Executor& executor, const Comm& comm, const Openers& openers, bool writes)
      : executor_(executor),
        comm_(comm),
        openers_(openers),
        file_(openers.file),
        writes_(writes),
        longest_(std::max(longest_transfer / openers.grain, std::int64_t{1}) * openers.grain),
        packer_(executor) {}

  void run(Contents& contents);

 private:
  struct Job {
    ArrayName name;
    StoredArray* array;
    Stretches stretches;
    std::int64_t route = -1;  ///< none if the ranks transfer their own parts
  };

  std::vector<Job> list_jobs(Contents& contents) const;
  std::vector<SpreadArray> find_layouts(std::vector<Job>& jobs) const;
  Share own_share(const StoredArray& array, Interval window = {}) const;
  bool can_go_alone(const StoredArray& array) const;
  std::uint64_t layout_hash(const Job& job) const;
  void allocate(const std::vector<Job>& jobs, const std::vector<Route>& routes);

  void transfer(StoredArray& array, Interval run, void* elements);
  void go_alone(StoredArray& array);
  void read_and_broadcast(StoredArray& array);
  void write_round(StoredArray& array, const Round& round);
  void read_round(StoredArray& array, const Round& round);

  std::int64_t longest_run(ScalarType type) const {
    return std::max<std::int64_t>(longest_ / size_of(type), 1);
  }

  /// Runs `work` unless an error is already stored, and stores any error that `work` throws.
  template <class Work>
  void attempt(const Work& work) {
    try {
      if (!error_) work();
    } catch (...) {
      error_ = current_error();
    }
  }

  const Executor& executor_;
  const Comm& comm_;
  Openers openers_;
  ArrayIo* file_;
  bool writes_;
  std::int64_t longest_;  ///< the bytes of the longest transfer
  Packer packer_;
  /// A stretch of the file; the messages that make it up; and one message to or from another
  /// opener.
  std::vector<std::byte> stretch_, theirs_, own_;
  std::optional<Error> error_;
};

/// The arrays in the order in which they lie in the file, if that is known.
std::vector<Mover::Job> Mover::list_jobs(Contents& contents) const {
  std::vector<Job> jobs;
  for_arrays(contents, [&](const ArrayName& name, StoredArray& array) {
    if (array.local_parts) jobs.push_back({name, &array, {}});
  });
  std::stable_sort(jobs.begin(), jobs.end(),
                   [](const Job& a, const Job& b) { return a.array->address < b.array->address; });
  std::int64_t position = 0;
  for (Job& job : jobs) {
    const StoredArray& array = *job.array;
    if (array.local_parts->is_whole) continue;
    const std::int64_t grains = divide_up(array.bytes(), openers_.count * openers_.grain);
    const std::int64_t bytes = std::min(grains * openers_.grain, longest_);
    const std::int64_t first = grains > 1 ? 0 : position / openers_.grain % openers_.count;
    job.stretches = {array.shape.count(), std::max<std::int64_t>(bytes / size_of(array.type), 1),
                     openers_.count, static_cast<int>(first)};
    position += array.bytes();
  }
  return jobs;
}

Share Mover::own_share(const StoredArray& array, Interval window) const {
  const LocalParts& parts = *array.local_parts;
  const bool takes_part = !writes_ || (parts.is_whole ? comm_.rank() == 0 : parts.saves);
  return {array, parts.patches.data(),
          parts.patches.data() + (takes_part ? parts.patches.size() : 0), window};
}

/// Whether this rank's parts suit the file as they are. Writes that share a stripe with another
/// rank's wait for its lock, so they must be much longer than reads.
bool Mover::can_go_alone(const StoredArray& array) const {
  const std::int64_t longest = longest_run(array.type);
  const auto is_aligned = [&](std::int64_t at) {
    return at * size_of(array.type) % openers_.grain == 0 || at == array.shape.count();
  };
  const auto suits = [&](const Patch& patch) {
    if (patch.data.size() == 0) return true;
    if (file_ == nullptr || array.local_parts->index) return false;
    const std::optional<Interval> run = run_of(array, patch);
    if (run && comm_.size() == 1) return true;
    if (!writes_) {
      const Shape& extents = patch.region.extents;
      return (run ? run->size() : extents[extents.rank() - 1]) >= longest / 256;
    }
    return run && (run->size() >= 4 * longest || (array.bytes() >= openers_.grain &&
                                                  is_aligned(run->begin) && is_aligned(run->end)));
  };
  const Share own = own_share(array);
  return std::all_of(own.begin, own.end, suits);
}

std::uint64_t Mover::layout_hash(const Job& job) const {
  Hash hash;
  hash.integer(comm_.rank()).integer(job.stretches.each).integer(job.stretches.first_opener);
  hash.word(reinterpret_cast<std::uintptr_t>(job.array->local_parts->index.get()));
  const auto add = [&](const Shape& shape) {
    hash.integer(shape.rank());
    for (const std::int64_t number : shape) hash.integer(number);
  };
  add(job.array->shape);
  const Share own = own_share(*job.array);
  for (const Patch* patch = own.begin; patch != own.end; ++patch) {
    add(patch->region.offset);
    add(patch->region.extents);
  }
  return hash.value();
}

/// Decides which jobs need a route, and lets those that are laid out alike share one.
std::vector<SpreadArray> Mover::find_layouts(std::vector<Job>& jobs) const {
  // For each job, the number of ranks that cannot go alone, and the sum of the ranks' hashes.
  std::vector<std::uint64_t> sums;
  for (const Job& job : jobs) {
    if (job.array->local_parts->is_whole) continue;
    sums.insert(sums.end(), {can_go_alone(*job.array) ? 0U : 1U, layout_hash(job)});
  }
  comm_.add_modulo(sums);
  std::vector<SpreadArray> layouts;
  std::map<std::uint64_t, std::int64_t> numbers;
  auto next = sums.begin();
  for (Job& job : jobs) {
    if (job.array->local_parts->is_whole) continue;
    const auto own = std::exchange(next, next + 2);
    if (own[0] == 0) continue;
    const auto [place, is_new] = numbers.try_emplace(own[1], length(layouts));
    if (is_new) layouts.push_back({own_share(*job.array), job.stretches});
    job.route = place->second;
  }
  return layouts;
}

void Mover::allocate(const std::vector<Job>& jobs, const std::vector<Route>& routes) {
  std::int64_t stretch = 0;
  std::int64_t theirs = 0;
  std::int64_t own = 0;
  for (const Job& job : jobs) {
    const ScalarType type = job.array->type;
    stretch = std::max(stretch, std::min(job.array->bytes(), longest_run(type) * size_of(type)));
    if (job.route < 0) continue;
    for (const auto& [number, round] : routes[job.route]) {
      std::int64_t count = 0;
      for (const auto& [pattern, callers] : round.callers) count += callers.count;
      theirs = std::max(theirs, count * size_of(type));
      for (const Round::Call& call : round.calls) {
        if (call.opener != comm_.rank()) own = std::max(own, call.count * size_of(type));
      }
    }
  }
  stretch_.resize(stretch);
  theirs_.resize(theirs);
  own_.resize(own);
}

void Mover::transfer(StoredArray& array, Interval run, void* elements) {
  if (!writes_) return file_->read(run, elements);
  array.checksum += checksum_of(&executor_, array.type, run, elements);
  file_->write(run, elements);
}

void Mover::go_alone(StoredArray& array) {
  const std::int64_t longest = longest_run(array.type);
  const Share own = own_share(array);
  for (const Patch* patch = own.begin; patch != own.end; ++patch) {
    const Interval span = span_of(array, *patch);
    for (std::int64_t begin = span.begin, end = 0; begin < span.end; begin = end) {
      end = std::min(span.end, (begin / longest + 1) * longest);
      const Share share{array, patch, patch + 1, {begin, end}};
      if (void* place = run_of(array, *patch) ? packer_.in_place(share) : nullptr) {
        transfer(array, share.window, place);
        continue;
      }
      if (writes_) packer_.pack(share, stretch_.data());
      void* next = stretch_.data();
      Packer::for_runs(share, [&](Interval run) {
        transfer(array, run, std::exchange(next, advance(next, array.type, run.size())));
      });
      if (!writes_) packer_.unpack(share, stretch_.data());
    }
  }
}

void Mover::read_and_broadcast(StoredArray& array) {
  const std::int64_t total = array.shape.count();
  for (std::int64_t begin = 0; begin < total; begin += longest_run(array.type)) {
    const Interval run{begin, std::min(total, begin + longest_run(array.type))};
    if (comm_.rank() == 0) attempt([&] { file_->read(run, stretch_.data()); });
    comm_.broadcast(stretch_.data(), run.size() * size_of(array.type), 0);
    attempt([&] { packer_.unpack(own_share(array, run), stretch_.data()); });
  }
}

// In both kinds of round, an opener starts all of its messages before it waits for any as a caller.
// So a caller needs room for only one message, and no two ranks can wait for each other.
void Mover::write_round(StoredArray& array, const Round& round) {
  const std::int64_t element = size_of(array.type);
  const int rank = comm_.rank();
  std::byte* next = theirs_.data();
  void* to_self = nullptr;
  for (const auto& [pattern, callers] : round.callers) {
    if (callers.ranks[0] == rank) {
      to_self = next;
    } else {
      comm_.pass(next, callers.count * element, callers.ranks[0], rank, false);
    }
    next += callers.count * element;
  }
  for (const Round::Call& call : round.calls) {
    void* message = call.opener == rank ? to_self : own_.data();
    attempt([&] { packer_.pack(own_share(array, call.stretch), message); });
    if (call.opener != rank) comm_.pass(message, call.count * element, rank, call.opener, true);
  }
  comm_.finish_sums(true);
  next = theirs_.data();
  for (const auto& [pattern, callers] : round.callers) {
    copy_runs(pattern, array.type, next, stretch_.data(), true);
    next += callers.count * element;
  }
  if (round.stretch.size() > 0) attempt([&] { transfer(array, round.stretch, stretch_.data()); });
}

void Mover::read_round(StoredArray& array, const Round& round) {
  const std::int64_t element = size_of(array.type);
  const int rank = comm_.rank();
  if (round.stretch.size() > 0) attempt([&] { transfer(array, round.stretch, stretch_.data()); });
  std::byte* next = theirs_.data();
  void* from_self = nullptr;
  for (const auto& [pattern, callers] : round.callers) {
    copy_runs(pattern, array.type, next, stretch_.data(), false);
    for (const int caller : callers.ranks) {
      if (caller == rank) {
        from_self = next;
      } else {
        comm_.pass(next, callers.count * element, rank, caller, false);
      }
    }
    next += callers.count * element;
  }
  for (const Round::Call& call : round.calls) {
    void* message = call.opener == rank ? from_self : own_.data();
    if (call.opener != rank) comm_.pass(message, call.count * element, call.opener, rank, true);
    attempt([&] { packer_.unpack(own_share(array, call.stretch), message); });
  }
  comm_.finish_sums(true);
}

void Mover::run(Contents& contents) {
  executor_.fence();
  std::vector<Job> jobs = list_jobs(contents);
  const std::vector<Route> routes = plan_routes(comm_, find_layouts(jobs));
  collectively(comm_, [&] { allocate(jobs, routes); });
  for (const Job& job : jobs) {
    StoredArray& array = *job.array;
    // Selecting an array in a shared file may be collective, so a rank does it even after an error.
    const std::optional<Error> earlier = std::exchange(error_, std::nullopt);
    if (file_ != nullptr) attempt([&] { file_->select(job.name, array); });
    if (earlier) error_ = earlier;
    if (job.route >= 0) {
      for (const auto& [number, round] : routes[job.route])
        writes_ ? write_round(array, round) : read_round(array, round);
    } else if (!writes_ && array.local_parts->is_whole && comm_.size() > 1) {
      read_and_broadcast(array);
    } else {
      attempt([&] { go_alone(array); });
    }
  }
  throw_on_all_ranks(comm_, error_);
}

}  // namespace

void write_arrays(const Executor& executor, const Comm& comm, const Openers& openers,
                  Contents& contents) {
  Mover(executor, comm, openers, true).run(contents);
}

void read_arrays(const Executor& executor, const Comm& comm, const Openers& openers,
                 Contents& contents) {
  Mover(executor, comm, openers, false).run(contents);
}

}  // namespace talweg::detail

#include "checkpoint/mover.hpp"

#include <cstring>

#include "checkpoint/checksum.hpp"
#include "comm/agreement.hpp"

namespace talweg::detail {
namespace {

void* room_in(std::vector<std::byte>& buffer, ScalarType type, std::int64_t count) {
  buffer.resize(std::max(length(buffer), count * size_of(type)));
  return buffer.data();
}

std::int64_t longest_run(ScalarType type) {
  return std::max<std::int64_t>(longest_transfer / size_of(type), 1);
}

/// The division of an array among the openers. Each opener has `part` of the `total` elements, and
/// transfers `stretch` of them in each round.
struct OpenerPartition {
  std::int64_t total, part, stretch;

  std::int64_t rounds() const { return divide_up(part, stretch); }

  Interval of(int opener, std::int64_t round) const {
    const std::int64_t end = std::min(total, (opener + 1) * part);
    const std::int64_t begin = std::min(end, opener * part + round * stretch);
    return {begin, std::min(end, begin + stretch)};
  }
};

}  // namespace

Mover::Mover(const Executor& executor, const Comm& comm, File* file, int openers)
    : executor_(executor), comm_(comm), file_(file), openers_(openers), packer_(executor) {
  executor.fence();
}

template <class Work>
void Mover::attempt(const Work& work) {
  try {
    if (!error_) work();
  } catch (...) {
    error_ = current_error();
  }
}

void Mover::finish() { throw_on_all_ranks(comm_, error_); }

// Selecting an array in a shared file may be collective, so a rank does it even after an error.
void Mover::select(const ArrayName& name, const StoredArray& array) {
  const std::optional<Error> earlier = std::exchange(error_, std::nullopt);
  if (file_ != nullptr) attempt([&] { file_->select(name, array); });
  if (earlier) error_ = earlier;
}

bool Mover::lies_in_runs(const StoredArray& array, bool takes_part) const {
  const std::vector<Patch>& patches = array.local_parts->patches;
  const bool own =
      !takes_part || std::all_of(patches.begin(), patches.end(), [&](const Patch& patch) {
        const std::optional<Interval> run = run_of(array, patch);
        return run && (file_ != nullptr || run->size() == 0);
      });
  return comm_.all_reduced(own ? 1 : 0, Reduce::min) == 1;
}

bool Mover::has_long_rows(const StoredArray& array) const {
  const std::vector<Patch>& patches = array.local_parts->patches;
  const auto is_long = [&](const Patch& patch) {
    const Shape& extents = patch.region.extents;
    return run_of(array, patch) || extents[extents.rank() - 1] >= longest_run(array.type) / 256;
  };
  const bool own = file_ != nullptr && !file_->is_shared() && !array.local_parts->index &&
                   std::all_of(patches.begin(), patches.end(), is_long);
  return comm_.all_reduced(own ? 1 : 0, Reduce::min) == 1;
}

void Mover::read_rows(const StoredArray& array) {
  const std::vector<Patch>& patches = array.local_parts->patches;
  const std::int64_t total = array.shape.count();
  const std::int64_t longest = longest_run(array.type);
  void* elements = room_in(stretch_, array.type, std::min(total, longest));
  for (std::int64_t begin = 0; begin < total; begin += longest) {
    const Share share{array,
                      patches.data(),
                      patches.data() + patches.size(),
                      {begin, std::min(total, begin + longest)}};
    const std::vector<Region> regions = Packer::regions(share);
    if (regions.empty()) continue;
    file_->read(regions, elements);
    packer_.unpack(share, elements);
  }
}

void Mover::for_runs(const StoredArray& array, const Visit& visit) {
  const std::int64_t longest = longest_run(array.type);
  for (const Patch& patch : array.local_parts->patches) {
    const Interval run = run_of(array, patch).value();
    for (std::int64_t begin = run.begin; begin < run.end; begin += longest) {
      const Share share{array, &patch, &patch + 1, {begin, std::min(run.end, begin + longest)}};
      void* place = packer_.in_place(share);
      visit(share, place != nullptr ? place : room_in(stretch_, array.type, share.window.size()));
    }
  }
}

void Mover::for_rounds(const StoredArray& array, bool takes_part,
                       const std::function<void(Round&)>& visit) {
  const std::vector<Patch>& patches = array.local_parts->patches;
  const Patch* last = patches.data() + (takes_part ? patches.size() : 0);
  const std::int64_t longest = longest_run(array.type);
  OpenerPartition partition{array.shape.count(), divide_up(array.shape.count(), openers_),
                            2 * longest};
  const auto share_for = [&](int opener, std::int64_t round) {
    return Share{array, patches.data(), last, partition.of(opener, round)};
  };
  // Halve the stretch until, in every round, no rank exchanges more than 2·longest elements with
  // all the openers together.
  for (std::int64_t most = INT64_MAX; most > 2 * longest && partition.stretch > 1;) {
    partition.stretch /= 2;
    most = 0;
    for (std::int64_t round = 0; round < partition.rounds(); ++round) {
      std::int64_t count = 0;
      for (int opener = 0; opener < openers_; ++opener)
        count += Packer::count(share_for(opener, round));
      most = std::max(most, count);
    }
    most = comm_.all_reduced(most, Reduce::max);
  }

  const int ranks = comm_.size();
  Offsets two_each;
  for (std::int64_t r = 0; r <= ranks; ++r) two_each.push_back(2 * r);
  for (std::int64_t number = 0; number < partition.rounds(); ++number) {
    Round round{partition.of(comm_.rank(), number), {}, {}, {0}, {0}};
    std::vector<std::int64_t> runs;
    // For each rank, the number of integers that describe its runs, and the number of elements.
    std::vector<std::int64_t> sizes;
    Offsets own_words{0};
    for (int r = 0; r < ranks; ++r) {
      const Share& share = round.shares.emplace_back(share_for(r, number));
      Packer::describe(share, runs);
      sizes.insert(sizes.end(), {length(runs) - own_words.back(), Packer::count(share)});
      own_words.push_back(length(runs));
      round.own.push_back(round.own.back() + sizes.back());
    }
    std::vector<std::int64_t> asked(sizes.size());
    comm_.all_to_all(sizes.data(), two_each, asked.data(), two_each, ScalarType::int64);
    Offsets their_words{0};
    for (std::int64_t r = 0; r < ranks; ++r) {
      their_words.push_back(their_words.back() + asked[2 * r]);
      round.theirs.push_back(round.theirs.back() + asked[2 * r + 1]);
    }
    round.runs.resize(their_words.back());
    comm_.all_to_all(runs.data(), own_words, round.runs.data(), their_words, ScalarType::int64);
    room_in(stretch_, array.type, round.stretch.size());
    room_in(own_, array.type, round.own.back());
    room_in(theirs_, array.type, round.theirs.back());
    visit(round);
  }
}

void Mover::copy_runs(const Round& round, ScalarType type, bool into_stretch) {
  std::byte* packed = theirs_.data();
  for (std::size_t k = 0; k < round.runs.size(); k += 2) {
    void* place = advance(stretch_.data(), type, round.runs[k] - round.stretch.begin);
    const std::int64_t bytes = (round.runs[k + 1] - round.runs[k]) * size_of(type);
    std::memcpy(into_stretch ? place : packed, into_stretch ? packed : place, bytes);
    packed += bytes;
  }
}

void Mover::write(const ArrayName& name, StoredArray& array) {
  const LocalParts& local_parts = *array.local_parts;
  const bool saves = local_parts.is_whole ? comm_.rank() == 0 : local_parts.saves;
  const auto put = [&](Interval run, const void* elements) {
    array.checksum += checksum_of(&executor_, array.type, run, elements);
    file_->write(run, elements);
  };
  select(name, array);
  if (local_parts.is_whole || lies_in_runs(array, saves)) {
    if (!saves) return;
    return for_runs(array, [&](const Share& share, void* elements) {
      attempt([&] {
        if (elements == stretch_.data()) packer_.pack(share, elements);
        put(share.window, elements);
      });
    });
  }
  for_rounds(array, saves, [&](Round& round) {
    for (int r = 0; r < openers_; ++r)
      attempt(
          [&] { packer_.pack(round.shares[r], advance(own_.data(), array.type, round.own[r])); });
    comm_.all_to_all(own_.data(), round.own, theirs_.data(), round.theirs, array.type);
    copy_runs(round, array.type, true);
    if (round.stretch.size() > 0) attempt([&] { put(round.stretch, stretch_.data()); });
  });
}

void Mover::read(const ArrayName& name, const StoredArray& array) {
  const bool everywhere = array.local_parts->is_whole;
  if (!everywhere || comm_.rank() == 0 || (file_ != nullptr && file_->is_shared()))
    select(name, array);
  if (everywhere && comm_.size() > 1) {
    const std::vector<Patch>& patches = array.local_parts->patches;
    const std::int64_t total = array.shape.count();
    for (std::int64_t begin = 0; begin < total; begin += longest_run(array.type)) {
      const Interval run{begin, std::min(total, begin + longest_run(array.type))};
      void* elements = room_in(stretch_, array.type, run.size());
      if (comm_.rank() == 0) attempt([&] { file_->read(run, elements); });
      comm_.broadcast(elements, run.size() * size_of(array.type), 0);
      attempt([&] { packer_.unpack({array, patches.data(), patches.data() + 1, run}, elements); });
    }
    return;
  }
  if (lies_in_runs(array, true)) {
    return for_runs(array, [&](const Share& share, void* elements) {
      attempt([&] {
        file_->read(share.window, elements);
        if (elements == stretch_.data()) packer_.unpack(share, elements);
      });
    });
  }
  if (has_long_rows(array)) return attempt([&] { read_rows(array); });
  for_rounds(array, true, [&](Round& round) {
    if (round.stretch.size() > 0) attempt([&] { file_->read(round.stretch, stretch_.data()); });
    copy_runs(round, array.type, false);
    comm_.all_to_all(theirs_.data(), round.theirs, own_.data(), round.own, array.type);
    for (int r = 0; r < openers_; ++r)
      attempt(
          [&] { packer_.unpack(round.shares[r], advance(own_.data(), array.type, round.own[r])); });
  });
}

}  // namespace talweg::detail

#include "command/coupling/mask.hpp"

namespace talweg::command {

std::int64_t count_nonzeros(const World& world, const Slab& slab) {
  std::int64_t count = 0;
  for_entries(slab, [&](double entry, std::int64_t) { count += entry != 0 ? 1 : 0; });
  return slab.is_whole ? count : world.comm().all_reduced(count, Reduce::sum);
}

void Mask::read(const World& world, const ArrayFile& array, const Slab& slab,
                double stand_in) const {
  if (!*this) return read_slab(world, array, slab);
  read_slab(world, array, slab, OnMissing::flag);
  fill(slab, 0);
  if (const std::int64_t others = count_nonzeros(world, slab); others > 0)
    refuse(array.paths.front(), ": it has missing elements that the start does not mask, ", others,
           " in all");
  read_slab(world, array, slab, OnMissing::keep);
  fill(slab, stand_in);
}

void Mask::fill(const Slab& slab, double stand_in) const {
  if (!*this) return;
  for_entries(slab, [&](auto& entry, std::int64_t i) {
    if (covers(i)) entry = static_cast<std::decay_t<decltype(entry)>>(stand_in);
  });
}

Slab Mask::with_marks(const World& world, const ArrayFile& start, const Slab& values) const {
  if (!*this) return values;
  Slab marked = values.twin(world, values.data.type);
  read_slab(world, start, marked, OnMissing::keep);
  for_entries(marked, [&](auto& entry, std::int64_t i) {
    if (!covers(i)) entry = static_cast<std::decay_t<decltype(entry)>>(entry_of(values, i));
  });
  return marked;
}

}  // namespace talweg::command

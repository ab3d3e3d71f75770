#include "comm/placement.hpp"

#include <numeric>

#include "comm/agreement.hpp"
#include "comm/id_directory.hpp"
#include "core/hash.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

using Kind = Placement::Kind;

std::string coordinates(const Shape& index) {
  std::string text;
  for (const std::int64_t i : index) text += concat(text.empty() ? "" : ", ", i);
  return concat("(", text, ")");
}

std::shared_ptr<RowIndex> sort_ids(const std::vector<std::int64_t>& ids, const std::string& what) {
  auto index = std::make_shared<RowIndex>();
  index->rows.resize(ids.size());
  std::iota(index->rows.begin(), index->rows.end(), 0);
  std::sort(index->rows.begin(), index->rows.end(),
            [&](auto a, auto b) { return ids[a] < ids[b]; });
  for (const std::int64_t row : index->rows) index->ids.push_back(ids[row]);
  const auto twice = std::adjacent_find(index->ids.begin(), index->ids.end());
  if (twice != index->ids.end())
    fail(ErrorCode::invalid_argument, what, " has the id ", *twice, " twice");
  return index;
}

/// Throws unless all ranks of an ensemble own the same elements in the same order.
void check_partners_alike(const Topology& topology, const Placement& placement,
                          const Shape& extents, const std::string& what) {
  if (topology.ensemble().size() == 1) return;
  Hash hash;
  if (extents.count() > 0) hash.text(coordinates(extents)).text(coordinates(placement.offset));
  for (std::size_t k = 0; placement.index && k < placement.index->ids.size(); ++k) {
    hash.integer(placement.index->ids[k]).integer(placement.index->rows[k]);
  }
  std::uint64_t first = hash.value();
  topology.ensemble().broadcast(&first, sizeof first, 0);
  collectively(topology.all(), [&] {
    if (first == hash.value()) return;
    fail(ErrorCode::ranks_disagree, "this rank's part of ", what,
         " is not that of the first rank in its "
         "ensemble; all must own the same elements, in the same order");
  });
}

/// Throws unless the boxes cover the global array exactly once. Each rank checks its box against
/// every other box for overlap. Disjoint boxes that lie inside the array leave no hole exactly when
/// their sizes add up to the array's size.
void check_tiling(const Topology& topology, const Placement& placement, const Shape& extents,
                  const std::string& what) {
  const int axes = extents.rank();
  std::vector<std::int64_t> own{topology.all().rank()};
  own.insert(own.end(), placement.offset.begin(), placement.offset.end());
  own.insert(own.end(), extents.begin(), extents.end());
  const std::vector<std::int64_t> boxes = topology.domain().all_gathered(own);
  std::int64_t covered = 0;
  collectively(topology.all(), [&] {
    for (std::size_t at = 0; at < boxes.size(); at += own.size()) {
      const std::int64_t* box = &boxes[at];
      const Region theirs{Shape::from(box + 1, axes), Shape::from(box + 1 + axes, axes)};
      const Region both = intersect({placement.offset, extents}, theirs);
      if (box[0] != own[0] && both.extents.count() > 0) {
        fail(ErrorCode::invalid_argument, "this rank's box of ", what, " overlaps that of rank ",
             box[0], " at ", coordinates(both.offset),
             "; pass only the cells that each owns, without ghosts");
      }
      covered = std::min(covered + theirs.extents.count(), placement.global_shape.count());
    }
  });
  if (covered < placement.global_shape.count()) {
    fail(ErrorCode::invalid_argument, "the boxes of ", what, " leave holes: they cover ", covered,
         " of the ", placement.global_shape.count(), " elements of ", placement.global_shape);
  }
}

}  // namespace

void check_box(const Box& box, const Shape& extents, const std::string& what) {
  check_shape(box.global_shape, concat("the global shape of ", what));
  if (box.global_shape.rank() != extents.rank() || box.offset.rank() != extents.rank()) {
    fail(ErrorCode::invalid_argument, what, " has ", extents.rank(),
         " axes, but its global shape has ", box.global_shape.rank(), " and its offset ",
         box.offset.rank());
  }
  for (int axis = 0; axis < extents.rank() && extents.count() > 0; ++axis) {
    if (box.offset[axis] >= 0 && box.offset[axis] <= box.global_shape[axis] - extents[axis])
      continue;
    fail(ErrorCode::invalid_argument, what, " is ", extents, " at ", coordinates(box.offset),
         ", which reaches outside its global shape, ", box.global_shape);
  }
}

std::vector<std::int64_t> read_ids(const Executor& executor, const Indexed& indexed,
                                   const Shape& extents, const std::string& what) {
  const std::string its_ids = concat("the list of ids of ", what);
  check_tensor(indexed.ids, its_ids);
  if (indexed.ids.memory == Memory::device) executor.check_reachable(indexed.ids, its_ids);
  if (is_real(indexed.ids.type) || extents.rank() == 0 || indexed.ids.shape != Shape{extents[0]}) {
    fail(ErrorCode::invalid_argument, its_ids, " is ", indexed.ids.shape, " of ", indexed.ids.type,
         "; it needs one integer for each row of ", extents);
  }
  return to_host<std::int64_t>(executor, indexed.ids);
}

Placement place(const Executor& executor, const Topology& topology,
                const Distribution& distribution, const Shape& extents, const std::string& what) {
  Placement made;
  made.global_shape = extents;
  made.offset = whole(extents).offset;
  if (const auto* box = std::get_if<Box>(&distribution)) {
    check_box(*box, extents, what);
    made.kind = Kind::box;
    made.global_shape = box->global_shape;
    if (extents.count() > 0) made.offset = box->offset;
  } else if (const auto* indexed = std::get_if<Indexed>(&distribution)) {
    made.kind = Kind::indexed;
    made.index = sort_ids(read_ids(executor, *indexed, extents, what), what);
  } else if (const auto* owned = std::get_if<OwnedBy>(&distribution)) {
    if (owned->rank < 0 || owned->rank >= topology.all().size()) {
      fail(ErrorCode::invalid_argument, what, " is owned by rank ", owned->rank,
           ", but the ranks are 0 to ", topology.all().size() - 1);
    }
    made.kind = Kind::owned;
    made.owner = owned->rank;
    made.is_owner = topology.is_partner(owned->rank);
  }
  return made;
}

void complete_placement(const Topology& topology, Placement& placement, const Shape& extents,
                        const std::string& what) {
  if (placement.replicated()) return;
  check_partners_alike(topology, placement, extents, what);
  if (placement.kind == Kind::box) return check_tiling(topology, placement, extents, what);
  if (placement.kind == Kind::owned) {
    return topology.all().broadcast(&placement.global_shape, sizeof(Shape), placement.owner);
  }
  // The shape of a row is taken from the first rank that has rows. A rank without rows, which may
  // have passed a default-constructed View, is ignored.
  const Comm& all = topology.all();
  const int first =
      all.all_reduced(extents[0] > 0 ? all.rank() : all.size(), Reduce::min) % all.size();
  Shape global = extents;
  all.broadcast(&global, sizeof global, first);
  collectively(all, [&] {
    const Shape theirs = global;
    global[0] = extents[0];
    if (extents[0] == 0 || global == extents) return;
    fail(ErrorCode::ranks_disagree, what, " is ", extents, " here and ", theirs, " on rank ", first,
         "; only the number of rows may differ");
  });
  global[0] = locate_ids(topology, placement.index->ids, placement.index->positions, what);
  placement.global_shape = global;
}

std::string describe(const Placement& placement) {
  switch (placement.kind) {
    case Kind::box: return concat("a box of ", placement.global_shape);
    case Kind::indexed:
      return concat("an indexed array with ", placement.global_shape.rank(), " axes");
    case Kind::owned: return concat("rank ", placement.owner, "'s array");
    case Kind::replicated: break;
  }
  return to_text(placement.global_shape);
}

}  // namespace talweg::detail

#include "support/scenario.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "core/tensors.hpp"

namespace test {
namespace {

using talweg::detail::Region;

/// Cuts a region in two at random, again and again, and follows the way to `part`.
Region random_box(const Shape& shape, int part, int parts, std::mt19937_64& random) {
  Region region = talweg::detail::whole(shape);
  for (int first = 0; parts > 1;) {
    const auto axis = static_cast<int>(random() % shape.rank());
    const auto cut = static_cast<std::int64_t>(random() % (region.extents[axis] + 1));
    const bool lower = part < first + parts / 2;
    region.offset[axis] += lower ? 0 : cut;
    region.extents[axis] = lower ? cut : region.extents[axis] - cut;
    first += lower ? 0 : parts / 2;
    parts = lower ? parts / 2 : parts - parts / 2;
  }
  return region;
}

}  // namespace

Piece::Piece(Kind kind, const Shape& global, int part, int parts, std::uint64_t seed)
    : global_shape(global), shape(global) {
  std::mt19937_64 random(seed);
  Region region = talweg::detail::whole(global);
  std::vector<std::int64_t> rows;
  if (kind == Kind::box) {
    region = random_box(global, part, parts, random);
    shape = region.extents;
    distribution = talweg::Box{global, region.offset};
  } else if (kind == Kind::owned) {
    const auto owner = static_cast<int>(random() % parts);
    if (owner != part) shape = {0};
    distribution = talweg::OwnedBy{owner};
  } else if (kind == Kind::indexed) {
    const std::uint64_t used = 1 + random() % parts;
    for (std::int64_t row = 0; row < global[0]; ++row) {
      if (parts - 1 - static_cast<int>(random() % used) == part) rows.push_back(row);
    }
    std::shuffle(rows.begin(), rows.end(), random);
    shape[0] = static_cast<std::int64_t>(rows.size());
    Values ids;
    for (const std::int64_t row : rows)
      ids.push_back(static_cast<double>((row * row - 9) * (std::int64_t{1} << 33)));
    distribution = talweg::Indexed{Field({shape[0]}, ScalarType::int64, Layout::gapped).set(ids)};
  }
  const Shape strides = talweg::row_major_strides(global);
  for (std::int64_t local = 0; local < shape.count(); ++local) {
    std::int64_t element = 0;
    std::int64_t rest = local;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) {
      const std::int64_t index = rest % shape[axis] + region.offset[axis];
      element += (axis == 0 && !rows.empty() ? rows[index] : index) * strides[axis];
    }
    elements.push_back(element);
  }
}

Values Piece::of(const Values& global) const {
  Values own;
  for (const std::int64_t element : elements) own.push_back(global.at(element));
  return own;
}

Scenario::Scenario(Setup setup)
    : optimizer(Space(), setup.alone ? talweg::Communicator() : world(),
                "gradient_reduction=sum " + setup.options),
      setup_(std::move(setup)) {
  std::mt19937_64 random(setup_.seed);
  std::mt19937_64 local(setup_.split * 100 + rank());
  for (const Kind kind : setup_.kinds) {
    const bool needs_axis = kind == Kind::box || kind == Kind::indexed;
    Shape shape = Shape::filled(static_cast<int>(needs_axis ? 1 + random() % 3 : random() % 4), 0);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape[axis] = static_cast<std::int64_t>(setup_.large ? 15 + random() % 12 : random() % 8);
    }
    const ScalarType type = real_types[random() % 2];
    const Piece& piece =
        pieces.emplace_back(kind, shape, setup_.alone ? 0 : rank(), setup_.alone ? 1 : ranks(),
                            setup_.split * 1000 + pieces.size());
    values.emplace_back(piece.shape, type, layouts[local() % 5])
        .set(piece.of(random_values(shape.count(), random())));
    gradients.emplace_back(piece.shape, type, layouts[local() % 5]);
    talweg::Parameter added = optimizer.add("p" + std::to_string(pieces.size() - 1), values.back(),
                                            gradients.back(), piece.distribution);
    const bool has_blocks =
        optimizer.resolved_options().find("max_factor_dim") != std::string::npos;
    if (kind == Kind::indexed && has_blocks) added.options("method=adam lr=0.05");
    if (random() % 3 == 0)
      added.bounds(Field(piece.shape, type).set(piece.of(random_values(shape.count(), 9))), {});
  }
}

void Scenario::fill_gradients() const {
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const std::int64_t count = pieces[i].global_shape.count();
    const std::uint64_t seed = setup_.seed * 7919 + optimizer.step_count() * 1009 + i * 101;
    const bool replicated = setup_.kinds[i] == Kind::replicated;
    Values global = random_values(count, seed + (replicated && !setup_.alone ? rank() : 0));
    for (int source = 1; replicated && setup_.alone && source < ranks(); ++source) {
      const Values more = random_values(count, seed + source);
      for (std::int64_t k = 0; k < count; ++k) global[k] += more[k];
    }
    for (std::int64_t k = 0; setup_.wild && k < count; ++k)
      global[k] *= std::pow(1.7, k * k % 41 - 30);
    gradients[i].set(pieces[i].of(global));
  }
}

Scenario& Scenario::run(int steps) {
  for (int step = 0; step < steps; ++step) {
    fill_gradients();
    optimizer.step();
  }
  return *this;
}

Values Scenario::own() const {
  Values all;
  for (const Field& field : values) {
    EXPECT_TRUE(field.gaps_untouched());
    for (const double value : field.get()) all.push_back(value);
  }
  return all;
}

Values Scenario::own_in(const Scenario& alone) const {
  Values all;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    Values global(pieces[i].global_shape.count());
    const Values theirs = alone.values[i].get();
    for (std::size_t k = 0; k < theirs.size(); ++k) global[alone.pieces[i].elements[k]] = theirs[k];
    for (const double value : pieces[i].of(global)) all.push_back(value);
  }
  return all;
}

}  // namespace test

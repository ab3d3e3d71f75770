#include <talweg/random.hpp>

#include "core/errors.hpp"
#include "core/footprints.hpp"
#include "core/hash.hpp"
#include "random/draw.hpp"
#include "random/fillers.hpp"

namespace talweg {
namespace {

using namespace detail;

const OptionTable& stream_options() {
  static const OptionTable table = [] {
    std::vector<std::string_view> names;
    for (const Filler& filler : fillers()) names.push_back(filler.name);
    constexpr Range int32{INT32_MIN, INT32_MAX};
    return OptionTable{Option::choice("distribution", names, ""),
                       Option::integer("seed0", 0, int32, ""),
                       Option::integer("seed1", 0, int32, "")};
  }();
  return table;
}

void check_seed(const Seed& seed) {
  find_option(stream_options(), "seed0")->parse(to_text(seed.first));
  find_option(stream_options(), "seed1")->parse(to_text(seed.second));
}

}  // namespace

Seed derive_seed(const Seed& seed, std::string_view name) {
  check_seed(seed);
  const std::uint64_t bits = Hash().integer(seed.first).integer(seed.second).text(name).value();
  return {static_cast<std::int32_t>(bits & 0xffffffffU), static_cast<std::int32_t>(bits >> 32U)};
}

void fill_random(const Execution& execution, const Tensor& tensor, const Options& options,
                 const Distribution& part) {
  const Assignments given(options);
  const Filler& filler = fillers()[chosen(stream_options().front(), given)];
  const Settings settings({&stream_options(), &filler.options}, given,
                          concat("distribution ", filler.name));
  const Executor executor(execution);
  filler.fill({executor, tensor, Numbering(executor, tensor, part), settings,
               Stream(settings.integer("seed0"), settings.integer("seed1"))});
}

void fill_random(const Execution& execution, const Tensor& tensor, const Seed& seed,
                 const Options& options, const Distribution& part) {
  const Assignments given(options);
  if (given.find("seed0") != nullptr || given.find("seed1") != nullptr) {
    fail(ErrorCode::invalid_option,
         "there is a seed in the options and another beside them; give one");
  }
  fill_random(execution, tensor,
              Options(options).set("seed0", seed.first).set("seed1", seed.second), part);
}

void draw_categorical(const Execution& execution, const Tensor& classes, const Tensor& logits,
                      const Seed& seed, const Distribution& part) {
  check_seed(seed);
  const Executor executor(execution);
  const Numbering numbering(executor, classes, part);
  executor.check_reachable(logits, "the tensor of logits");
  const bool fit = is_real(logits.type) && !is_real(classes.type) && logits.rank() == 2 &&
                   (classes.rank() == 1 || classes.rank() == 2) &&
                   classes.shape[0] == logits.shape[0] &&
                   (logits.shape[0] == 0 || logits.shape[1] > 0);
  if (!fit) {
    fail(ErrorCode::invalid_argument, "the logits are ", logits.shape, " of ", logits.type,
         " and the classes ", classes.shape, " of ", classes.type,
         "; they must be real (rows, classes) and integer (rows) or (rows, draws)");
  }
  if (overlap(classes, logits)) fail(ErrorCode::invalid_argument, "the classes overlap the logits");
  draw_classes(executor, classes, numbering, Stream(seed.first, seed.second), logits);
}

}  // namespace talweg

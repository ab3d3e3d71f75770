// The Engine's calls that save and load.

#include <set>

#include "core/phase.hpp"
#include "optimizer/engine.hpp"
#include "optimizer/handshake_fields.hpp"
#include "persistence/save_and_load.hpp"
#include "problem/admission.hpp"

namespace talweg::detail {

void Engine::resume_log() {
  if (log_) log_->resume_at(position_.step, position_.objective);
}

Location Engine::with_io_options(Location location) const {
  location.hints = hints_;
  location.through_root = problem_->options().checkpoint_io == OptimizerOptions::CheckpointIo::root;
  return location;
}

void Engine::set_hints(int fortran_info) {
  agreement_.locally([&] { hints_ = hints_of(fortran_info); });
}

void Engine::save(const Location& location) {
  const Phase phase(Phase::save);
  collective("save", location.path, {}, [&](const Handshake& merged) {
    prepare(merged);
    pipeline_->wait_for_background();
    if (rounds_->is_open()) rounds_->share();
    place_extras(topology_, *problem_);
    with_context(
        [&] {
          last_save_ = save_parameters(executor_, topology_, with_io_options(location), *problem_,
                                       position_);
        },
        [&] { return concat("cannot save ", location.path); });
  });
}

void Engine::load(const Location& location) {
  const Phase phase(Phase::load);
  collective("load", location.path, {}, [&](const Handshake&) {
    if (pipeline_) pipeline_->wait_for_background();
    complete_placements(topology_, *problem_);
    place_extras(topology_, *problem_);
    problem_->begin();
    rounds_->put_back();
    const Position loaded = with_context(
        [&] { return load_parameters(executor_, topology_, with_io_options(location), *problem_); },
        [&] { return concat("cannot load ", location.path); });
    set_step_count(loaded.step);
    position_ = loaded;
    rounds_->close();
    for (BoundConstraint& constraint : problem_->constraints()) constraint.own_value.reset();
    resume_log();
    invalidate(Stale::pipeline);
    if (!is_product(pending_request())) return;
    Handshake rebuild;
    rebuild.flags = needs_pipeline;
    prepare(rebuild);
    pipeline_->present(pending_request());
  });
}

void Engine::load_values(const Location& location, const std::vector<std::string>& names) {
  const Phase phase(Phase::load);
  ++changes_;
  std::string words = location.path;
  for (const std::string& name : std::set(names.begin(), names.end())) words += "\n" + name;
  collective("load_parameters", words, {}, [&](const Handshake&) {
    complete_placements(topology_, *problem_);
    rounds_->forget();
    std::vector<Entry*> chosen = names.empty() ? problem_->entries() : std::vector<Entry*>();
    for (const std::string& name : std::set(names.begin(), names.end()))
      chosen.push_back(&problem_->at(name));
    with_context(
        [&] {
          detail::load_values(executor_, topology_, with_io_options(location), *problem_, chosen);
        },
        [&] { return concat("cannot load ", location.path); });
    if (Solver* solver = problem_->solver()) solver->forget_point();
  });
}

}  // namespace talweg::detail

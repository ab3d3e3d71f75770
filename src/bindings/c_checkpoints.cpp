#include "bindings/c_support.hpp"

using namespace talweg;

struct talweg_checkpoints : c::Handle<Checkpoints> {
  ResumeReport resumed;
  std::string saved;
};

int talweg_save(talweg_optimizer* optimizer, const char* path) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) { opt.save(c::text(path)); });
}

int talweg_last_save(talweg_optimizer* optimizer, int* writers, const char** fallback) {
  return c::with_optimizer(optimizer, [&](const Optimizer& opt) {
    if (writers != nullptr) *writers = opt.last_save().writers;
    if (fallback != nullptr) *fallback = opt.last_save().fallback.c_str();
  });
}

int talweg_load(talweg_optimizer* optimizer, const char* path) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) { opt.load(c::text(path)); });
}

int talweg_save_group(talweg_optimizer* optimizer, int64_t group) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) { opt.save(Hdf5Group{group}); });
}

int talweg_load_group(talweg_optimizer* optimizer, int64_t group) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) { opt.load(Hdf5Group{group}); });
}

int talweg_load_parameters(talweg_optimizer* optimizer, const char* path, int count,
                           const char* const* names) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    std::vector<std::string> chosen;
    for (int i = 0; i < count; ++i)
      chosen.push_back(c::text(names != nullptr ? names[i] : nullptr));
    opt.load_parameters(c::text(path), chosen);
  });
}

int talweg_add_extra(talweg_optimizer* optimizer, const char* name, const talweg_array* array) {
  return c::with_optimizer(
      optimizer, [&](Optimizer& opt) { opt.add_extra(c::text(name), c::Place().tensor(array)); });
}

int talweg_add_extra_part(talweg_optimizer* optimizer, const char* name, const talweg_array* array,
                          const talweg_part* part) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    const Tensor tensor = optimizer->place.tensor(array);
    opt.add_extra(c::text(name), tensor, c::distribution(part, tensor));
  });
}

int talweg_set_io_hints(talweg_optimizer* optimizer, int fortran_info) {
  return c::with_optimizer(optimizer,
                           [&](Optimizer& opt) { opt.io_hints_from_fortran(fortran_info); });
}

int talweg_checkpoints_create(const char* folder, const char* options, talweg_checkpoints** out) {
  return c::create(
      out, [&](talweg_checkpoints& handle) { handle.object.emplace(c::text(folder), options); });
}

void talweg_checkpoints_destroy(talweg_checkpoints* checkpoints) { delete checkpoints; }

int talweg_checkpoints_resume(talweg_checkpoints* checkpoints, talweg_optimizer* optimizer,
                              int* resumed) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    const ResumeReport report = c::object_of(checkpoints).resume(opt);
    checkpoints->resumed = report;
    if (resumed != nullptr) *resumed = report ? 1 : 0;
  });
}

const char* talweg_checkpoints_resumed_path(const talweg_checkpoints* checkpoints) {
  return checkpoints != nullptr && checkpoints->resumed ? checkpoints->resumed.path.c_str()
                                                        : nullptr;
}

const char* talweg_checkpoints_passed_over(const talweg_checkpoints* checkpoints, int index) {
  if (checkpoints == nullptr || index < 0) return nullptr;
  const auto& list = checkpoints->resumed.passed_over;
  return static_cast<std::size_t>(index) < list.size() ? list[index].reason.c_str() : nullptr;
}

int talweg_checkpoints_update(talweg_checkpoints* checkpoints, talweg_optimizer* optimizer,
                              int* saved, int* stop) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    const CheckpointReport report = c::object_of(checkpoints).update(opt);
    if (saved != nullptr) *saved = report.saved ? 1 : 0;
    if (stop != nullptr) *stop = static_cast<int>(report.stop);
  });
}

int talweg_checkpoints_save(talweg_checkpoints* checkpoints, talweg_optimizer* optimizer) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    const std::string path = c::object_of(checkpoints).save(opt);
    checkpoints->saved = path;
  });
}

const char* talweg_checkpoints_saved_path(const talweg_checkpoints* checkpoints) {
  return checkpoints != nullptr && !checkpoints->saved.empty() ? checkpoints->saved.c_str()
                                                               : nullptr;
}

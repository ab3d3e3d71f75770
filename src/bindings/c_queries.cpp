// The calls of the C API that return text, or describe what an optimizer has.

#include "bindings/c_support.hpp"

using namespace talweg;

namespace {

/// Points `*out` at a copy of `text`, which stays valid until this thread next calls hand_out.
void hand_out(std::string text, const char** out) {
  thread_local std::string kept;
  const char*& result = c::required(out, "the place for the text");
  kept = std::move(text);
  result = kept.c_str();
}

void hand_out(const std::vector<std::string>& names, int index, const char** out) {
  c::required(out, "the place for the name") = nullptr;
  if (index >= 0 && static_cast<std::size_t>(index) < names.size()) hand_out(names[index], out);
}

}  // namespace

const char* talweg_version() { return version(); }

const char* talweg_build_options() { return build_options(); }

const char* talweg_ending_name(int ending) { return name_of(static_cast<Ending>(ending)); }

const char* talweg_cause_name(int cause) { return name_of(static_cast<Cause>(cause)); }

int talweg_report_text(talweg_optimizer* optimizer, const char** text) {
  return c::with_optimizer(optimizer,
                           [&](Optimizer&) { hand_out(optimizer->report.text(), text); });
}

int talweg_option_reference(const char** text) {
  return c::guarded([&] { hand_out(option_reference(), text); });
}

int talweg_method_name(int index, const char** name) {
  return c::guarded([&] { hand_out(method_names(), index, name); });
}

int talweg_state_name(const char* options, int index, const char** name) {
  return c::guarded(
      [&] { hand_out(functional::state_names(c::without_memory(options)), index, name); });
}

int talweg_parameter_name(talweg_optimizer* optimizer, int index, const char** name) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) { hand_out(opt.names(), index, name); });
}

int talweg_resolved_options(talweg_optimizer* optimizer, const char** text) {
  return c::with_optimizer(optimizer,
                           [&](Optimizer& opt) { hand_out(opt.resolved_options(), text); });
}

int talweg_taylor_text(talweg_optimizer* optimizer, const char** text) {
  return c::with_optimizer(optimizer, [&](Optimizer&) {
    hand_out(optimizer->taylor ? optimizer->taylor->text() : std::string(), text);
  });
}

int talweg_jacobian_text(talweg_optimizer* optimizer, const char** text) {
  return c::with_optimizer(optimizer,
                           [&](Optimizer&) { hand_out(optimizer->jacobian_text, text); });
}

int talweg_uncertainty_text(talweg_optimizer* optimizer, const char** text) {
  return c::with_optimizer(optimizer,
                           [&](Optimizer& opt) { hand_out(opt.uncertainty().text(), text); });
}

int talweg_parameter_array(talweg_optimizer* optimizer, const char* name, talweg_array* values) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    thread_local Tensor kept;
    kept = opt.parameter(c::text(name)).values();
    kept.owner.reset();
    c::required(values, "the place for the array") = c::array_of(kept);
  });
}

int talweg_state_bytes(talweg_optimizer* optimizer, int64_t* bytes) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    c::required(bytes, "the place for the bytes") = opt.state_bytes();
  });
}

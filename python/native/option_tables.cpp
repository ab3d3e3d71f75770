#include "conversions.hpp"
#include "optimizer/option_reference.hpp"

namespace talweg::python {

void bind_option_tables(nb::module_& module) {
  using detail::Option;
  using detail::OptionSection;
  nb::class_<Option>(module, "Option", "One row of an option table.")
      .def_ro("name", &Option::name)
      .def_ro("alias", &Option::alias)
      .def_ro("meaning", &Option::meaning)
      .def_prop_ro("default",
                   [](const Option& option) { return option.format(option.default_value); })
      .def_prop_ro("allowed", &Option::allowed)
      .def_prop_ro("lifetime",
                   [](const Option& option) { return detail::name_of(option.lifetime); });
  nb::class_<OptionSection>(module, "OptionTable", "The options of a method, or of another call.")
      .def_ro("name", &OptionSection::name)
      .def_ro("summary", &OptionSection::summary)
      .def_ro("is_method", &OptionSection::is_method)
      .def_prop_ro("options", [](const OptionSection& section) { return *section.table; })
      .def_prop_ro(
          "ends",
          [](const OptionSection& section) {
            const auto& all = detail::methods();
            return std::any_of(all.begin(), all.end(), [&](const detail::Method& method) {
              return method.name == section.name && method.ends;
            });
          },
          "Whether it is a method that decides when it is done.");
  module.def("option_tables", detail::option_sections, "Every table of options.");
  module.def("method_names", method_names, "The names that the option method takes.");
}

}  // namespace talweg::python

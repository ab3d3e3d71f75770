#pragma once

#include "problem/configuration.hpp"

namespace talweg::detail {

struct OptionSection {
  std::string_view name, summary;
  const OptionTable* table;
  bool is_method;
};

OptionSection section_of(const Method& method);

/// Every table that a user can give options for.
std::vector<OptionSection> option_sections();

std::string_view name_of(Lifetime lifetime);
std::string as_markdown(const std::vector<OptionSection>& sections);

}  // namespace talweg::detail

#pragma once

#include "problem/configuration.hpp"

namespace talweg::detail {

OptionSection section_of(const Method& method);

/// Every table that a user can give options for.
std::vector<OptionSection> option_sections();

std::string_view name_of(Lifetime lifetime);
std::string as_markdown(const std::vector<OptionSection>& sections);

/// A table of what each method can take.
std::string capabilities_as_markdown();

}  // namespace talweg::detail

// Variants whose number of state arrays is only known at run time.

#include <list>
#include <map>
#include <mutex>

#include "methods/method.hpp"

namespace talweg::detail {

const Variant& with_numbered_arrays(const Variant& variant,
                                    std::initializer_list<std::string_view> stems,
                                    std::int64_t count) {
  static std::mutex mutex;
  static std::list<std::string> names;
  static std::map<std::pair<const Variant*, std::int64_t>, Variant> variants;
  const std::lock_guard lock(mutex);
  const auto [found, is_new] = variants.try_emplace({&variant, count}, variant);
  for (std::int64_t number = 0; number < count && is_new; ++number) {
    for (const std::string_view stem : stems)
      found->second.state_names.emplace_back(names.emplace_back(concat(stem, number)));
  }
  return found->second;
}

}  // namespace talweg::detail

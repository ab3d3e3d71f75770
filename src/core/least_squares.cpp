#include <talweg/least_squares.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "core/text.hpp"

namespace talweg {
namespace {

constexpr std::size_t most_names = 10;

std::string list_of_entries(const std::vector<std::string>& names) {
  std::vector<std::string_view> shown(names.begin(), names.end());
  const std::string rest = detail::concat(names.size() - most_names + 1, " more");
  if (shown.size() > most_names) {
    shown.resize(most_names);
    shown.back() = rest;
  }
  return detail::enumerate(shown, "and");
}

std::string with_digits(double value, int digits) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::setprecision(digits) << value;
  return text.str();
}

}  // namespace

std::string Uncertainty::text() const {
  using detail::concat;
  std::string words =
      degrees_of_freedom > 0
          ? concat("The residuals have a standard deviation of ",
                   with_digits(std::sqrt(variance), 3), ", with ", degrees_of_freedom,
                   " degrees of freedom.")
          : "The fit has used up all rows, so nothing shows the noise, and the standard errors are "
            "infinite.";
  if (!undetermined.empty()) {
    words += concat(" The data do not determine ", list_of_entries(undetermined),
                    ": some change there leaves the fit as it is, as far as the Jacobian's "
                    "precision shows, so the standard error is infinite. Freeze an entry with "
                    "equal bounds, or add rows that depend on it.");
  }
  if (!at_bounds.empty()) {
    words += concat(" Bounds hold ", list_of_entries(at_bounds),
                    ", so the standard error there is 0, and the others take that value as known.");
  }
  return words;
}

std::string JacobianReport::text() const {
  using detail::concat;
  std::string lines;
  double largest = 0;
  std::size_t doubtful = 0;
  for (const Column& column : columns) {
    largest = std::max(largest, column.error);
    if (column.verdict == TaylorVerdict::passed || ++doubtful > most_names) continue;
    lines +=
        column.verdict == TaylorVerdict::failed
            ? concat("\n  ", column.name, " is off by ", with_digits(100 * column.error, 3),
                     "%. In row ", column.row, " on rank ", column.rank, " it has ",
                     with_digits(column.given, 6), ", and differences give ",
                     with_digits(column.measured, 6), ".")
            : concat("\n  ", column.name,
                     " could not be measured, because of noise, a kink or a failed evaluation.");
  }
  if (passed) {
    return concat("The Jacobian agrees with differences in all ", columns.size(),
                  " columns that were checked, to ", with_digits(largest, 2), ".");
  }
  return concat(
      verdict == TaylorVerdict::failed ? "The Jacobian is wrong. " : "The check is inconclusive. ",
      "Of ", columns.size(), " columns, ", doubtful, " did not pass.", lines);
}

}  // namespace talweg

#include "command/formats/axes.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

namespace talweg::command {
namespace {

using Axes = std::vector<Axis>;

/// The axes that are longer than 1, from the last to the first.
Axes long_axes(const ArrayFile& array) {
  Axes axes;
  std::copy_if(array.axes.rbegin(), array.axes.rend(), std::back_inserter(axes),
               [](const Axis& axis) { return axis.extent != 1; });
  return axes;
}

std::string list_names(const Axes& axes) {
  std::string text;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
    text += concat(text.empty() ? "(" : ", ", axis->name.empty() ? "?" : axis->name);
  return text + ")";
}

bool has_name(const Axes& axes, const std::string& name) {
  return !name.empty() &&
         std::any_of(axes.begin(), axes.end(), [&](const Axis& axis) { return axis.name == name; });
}

/// Whether no name stands for one axis in one list, and for another in the other.
bool are_in_order(const Axes& own, const Axes& model) {
  for (std::size_t k = 0; k < model.size(); ++k) {
    if (own[k].name == model[k].name) continue;
    if (has_name(model, own[k].name) || has_name(own, model[k].name)) return false;
  }
  return true;
}

/// Whether two axes of one length could have changed places, for all that the names say.
bool may_be_swapped(const Axes& own, const Axes& model) {
  std::set<std::int64_t> extents;
  for (std::size_t k = 0; k < model.size(); ++k) {
    const bool is_renamed =
        !own[k].name.empty() && !model[k].name.empty() && own[k].name != model[k].name;
    if (is_renamed && !extents.insert(model[k].extent).second) return true;
  }
  return false;
}

/// Throws unless both cover the same cells, in whatever units.
void check_coordinates(const Axis& own, const Axis& model) {
  const double factor = (model.last - model.first) / (own.last - own.first);
  if (factor == 0 || !std::isfinite(factor)) return;
  if (factor < 0) refuse("its axis ", quote(own.name), " runs the other way than the start's");
  const double cell = std::abs(model.last - model.first) / static_cast<double>(model.extent - 1);
  // Coordinates are often rounded to float, and another unit magnifies that error.
  const double rounding = 4 * std::numeric_limits<float>::epsilon() * std::abs(model.first) *
                          std::max(1.0, std::abs(model.first / (model.last - model.first)));
  if (std::abs(factor * own.first - model.first) <= std::max(cell / 4, rounding)) return;
  refuse("its axis ", quote(own.name), " runs from ", own.first, " to ", own.last,
         ", and the start's from ", model.first, " to ", model.last);
}

bool ends_with(const Shape& shape, const Shape& end) {
  return shape.rank() >= end.rank() && std::equal(end.begin(), end.end(), shape.end() - end.rank());
}

void match_axes(ArrayFile& array, const Axes& model) {
  Axes own = long_axes(array);
  if (own.size() < model.size()) return;
  if (!are_in_order(own, model)) {
    const std::string names = list_names(own);
    std::reverse(own.begin(), own.end());
    if (!are_in_order(own, model))
      refuse("its axes are ", names, ", and the start's are ", list_names(model));
    Shape& shape = array.encoding.shape;
    std::reverse(&shape[0], &shape[0] + shape.rank());
    array.encoding.is_column_major = true;
  }
  if (may_be_swapped(own, model)) {
    refuse("its axes are ", list_names(own), ", and the start's are ", list_names(model),
           ". Give them the same names, because their lengths do not tell which is which");
  }
  for (std::size_t k = 0; k < model.size(); ++k) {
    if (own[k].extent == model[k].extent) check_coordinates(own[k], model[k]);
  }
}

}  // namespace

void conform(ArrayFile& array, const Shape& shape, const ArrayFile* model) {
  const Shape stored = array.encoding.shape;
  if (model != nullptr && ends_with(shape, model->encoding.shape))
    match_axes(array, long_axes(*model));
  if (squeezed(array.encoding.shape) != squeezed(shape))
    refuse("its shape is ", stored, ", not ", shape);
  array.encoding.shape = shape;
  array.axes.clear();
}

}  // namespace talweg::command

#include "command/formats/axes.hpp"

#include <algorithm>

namespace talweg::command {
namespace {

using Axes = std::vector<Axis>;

/// The axes that are longer than 1, from the last to the first.
Axes long_axes(const ArrayFile& array) {
  Axes axes;
  for (int axis = static_cast<int>(array.axes.size()) - 1; axis >= 0; --axis) {
    if (array.encoding.shape[axis] != 1) axes.push_back(array.axes[axis]);
  }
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
  for (std::size_t k = 0; k < model.size(); ++k) {
    if (own[k].name == model[k].name && own[k].direction * model[k].direction < 0)
      refuse("its axis ", quote(own[k].name), " runs the other way than the start's");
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

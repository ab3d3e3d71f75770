#include "kernels/projection.hpp"

#include "kernels/for_each.hpp"

namespace talweg::detail {

template <class T>
void Projection<T>::launch() const {
  static const std::string label = "talweg::project";
  for_each(executor_, label, sweep_, operations_);
}

template class Projection<float>;
template class Projection<double>;

}  // namespace talweg::detail

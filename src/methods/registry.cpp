#include "methods/method.hpp"

namespace talweg::detail {

// Each is defined in its method's file.
using Declaration = Method();
Declaration adadelta, adagrad, adam, adamax, adamw, lamb, lars, lion, nadam, radam, rmsprop, rprop,
    sgd;

const std::vector<Method>& methods() {
  static const std::vector<Method> all{adam(), adamw(),   adamax(),   nadam(),   radam(),
                                       sgd(),  adagrad(), adadelta(), rmsprop(), rprop(),
                                       lars(), lamb(),    lion()};
  return all;
}

}  // namespace talweg::detail

#include "methods/method.hpp"

namespace talweg::detail {

// Each is defined in its method's file.
using Declaration = Method();
Declaration adadelta, adagrad, adam, adamax, adamw, lamb, lars, lion, nadam, radam, rmsprop, rprop,
    sgd;
Declaration kfac, lbfgs, kl_shampoo, lingvo_shampoo, muon, shampoo, soap;

const std::vector<Method>& elementwise_methods() {
  static const std::vector<Method> all{adam(), adamw(),   adamax(),   nadam(),   radam(),
                                       sgd(),  adagrad(), adadelta(), rmsprop(), rprop(),
                                       lars(), lamb(),    lion()};
  return all;
}

const std::vector<Method>& methods() {
  static const std::vector<Method> all = [] {
    std::vector<Method> list = elementwise_methods();
    list.insert(list.end(),
                {shampoo(), kl_shampoo(), soap(), lingvo_shampoo(), muon(), kfac(), lbfgs()});
    return list;
  }();
  return all;
}

}  // namespace talweg::detail

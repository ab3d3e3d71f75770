#include "methods/method.hpp"

// Each name is that of a function in the method's own file, which returns its declaration.
#define TALWEG_ELEMENTWISE_METHODS \
  adam, adamw, adamax, nadam, radam, sgd, adagrad, adadelta, rmsprop, rprop, lars, lamb, lion
#define TALWEG_OTHER_METHODS \
  shampoo, kl_shampoo, soap, lingvo_shampoo, muon, kfac, lbfgs, newton, gauss_newton, sr, mma, sqp

namespace talweg::detail {

using Declaration = Method();
Declaration TALWEG_ELEMENTWISE_METHODS, TALWEG_OTHER_METHODS;

namespace {

std::vector<Method> declared_by(std::initializer_list<Declaration*> declarations) {
  std::vector<Method> all;
  for (Declaration* declare : declarations) all.push_back(declare());
  return all;
}

}  // namespace

const std::vector<Method>& elementwise_methods() {
  static const std::vector<Method> all = declared_by({TALWEG_ELEMENTWISE_METHODS});
  return all;
}

const std::vector<Method>& methods() {
  static const std::vector<Method> all =
      declared_by({TALWEG_ELEMENTWISE_METHODS, TALWEG_OTHER_METHODS});
  return all;
}

std::string methods_that_take(bool Capabilities::*capability) {
  std::string text;
  for (const Method& method : methods()) {
    if (method.takes.*capability)
      text += concat(text.empty() ? "" : " or ", "method=", method.name);
  }
  return text;
}

}  // namespace talweg::detail

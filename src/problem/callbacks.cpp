#include "problem/callbacks.hpp"

#include "comm/agreement.hpp"

namespace talweg::detail {

void call_user(const Executor& executor, const Comm& comm, const std::function<void()>& function) {
  executor.fence();
  collectively(comm, function);
}

bool Callbacks::can_answer(Request request) const {
  return (request == Request::objective && objective) || (request == Request::product && product) ||
         (request == Request::preconditioner && preconditioner);
}

double Callbacks::answer(const Executor& executor, const Comm& comm, Request request,
                         const RequestArrays* arrays) const {
  double value = 0;
  const auto call = [&] {
    if (request == Request::objective) {
      value = objective();
    } else {
      (request == Request::product ? product : preconditioner)(*arrays);
    }
  };
  call_user(executor, comm, std::cref(call));
  return value;
}

std::string Callbacks::describe() const {
  const auto line = [](std::string_view name, bool is_set) {
    return concat("the ", name, "\t", is_set ? "set" : "unset", "\n");
  };
  const GivenFunctions has = given();
  return line("loss function", has.objective) + line("curvature product", has.product) +
         line("preconditioner", has.preconditioner);
}

}  // namespace talweg::detail

#pragma once

#include "conversions.hpp"

namespace talweg::python {

/// A Parameter, a Constraint or a Layer, with the optimizer that guards it.
template <class Inner>
struct Member {
  Guarded* guard;
  Inner inner;
};

template <class Inner>
using Handle = nb::typed<nb::object, Member<Inner>>;

/// Makes the Python object, which keeps its optimizer alive.
template <class Inner>
Handle<Inner> handle_for(Guarded& guard, Inner inner) {
  nb::object handle = nb::cast(Member<Inner>{&guard, std::move(inner)});
  handle.attr("_optimizer") = nb::find(guard);
  return nb::borrow<Handle<Inner>>(handle);
}

}  // namespace talweg::python

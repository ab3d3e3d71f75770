#pragma once

// Python's arrays, options and communicators as Talweg's. Everything here needs the GIL.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <nanobind/typing.h>

#include "runtime.hpp"

namespace talweg::python {

using namespace nb::literals;

inline bool is_anything(PyObject*) { return true; }

/// An array that is used in place. The conversion, not the dispatch, says what is wrong with it.
class Array : public nb::object {
  // NOLINTNEXTLINE(readability-redundant-member-init): it is in nanobind's macro
  NB_OBJECT_DEFAULT(Array, object, "talweg._arrays.Array", is_anything)
};

/// Numbers that are copied, and so may be converted.
class Numbers : public nb::object {
  // NOLINTNEXTLINE(readability-redundant-member-init): it is in nanobind's macro
  NB_OBJECT_DEFAULT(Numbers, object, "numpy.typing.ArrayLike", is_anything)
};

/// Refers to an array's own memory, and keeps the array alive. None gives no tensor.
Tensor tensor_of(nb::handle array, std::string_view what);

/// The same, but an object that cannot be used in place gives no tensor, and no error.
Tensor tensor_in_place(nb::handle array);

/// For an array that is only read, and so may be converted.
Tensor tensor_to_read(nb::handle numbers, std::string_view what, bool keeps_integers = false);

/// Converts numbers to the type of `model`. A single number stands for all entries.
Tensor tensor_like(nb::handle numbers, const Tensor& model, std::string_view what);

/// A view that keeps the tensor's owner alive: NumPy's on the host, and otherwise one with DLPack.
nb::any array_of(const Tensor& tensor, bool is_writable);

using NamedArrays = std::map<std::string, nb::any>;

/// Writable views of the tensors.
NamedArrays arrays_of(const NamedTensors& tensors);

/// NumPy's array of a copy of these numbers.
nb::any array_of(const std::vector<double>& numbers);

Options options_of(const std::string& text, const nb::kwargs& keywords);
void set_option(Options& options, std::string_view key, nb::handle value);

/// Takes one of mpi4py's, or None.
Communicator communicator_of(nb::handle comm);

struct BoxPart {
  std::vector<std::int64_t> global_shape, offset;
};

struct IndexedPart {
  nb::object ids;
};

using Part = std::optional<std::variant<BoxPart, IndexedPart, OwnedBy>>;

Distribution distribution_of(const Part& part);

}  // namespace talweg::python

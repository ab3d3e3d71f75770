#include "conversions.hpp"

#include <nanobind/ndarray.h>

#include "core/back_ends.hpp"
#include "core/executor.hpp"
#include "core/tensors.hpp"
#include "runtime.hpp"

namespace talweg::python {
namespace {

using detail::concat;

constexpr ScalarType scalar_types[] = {ScalarType::float32, ScalarType::float64, ScalarType::int32,
                                       ScalarType::int64};

nb::dlpack::dtype dtype_of(ScalarType type) {
  return detail::with_type(type, [](auto zero) { return nb::dtype<decltype(zero)>(); });
}

#if defined(KOKKOS_ENABLE_HIP)
constexpr int own_device = nb::device::rocm::value;
#elif defined(KOKKOS_ENABLE_SYCL)
constexpr int own_device = nb::device::oneapi::value;
#else
constexpr int own_device = nb::device::cuda::value;
#endif

Memory memory_on(int device) {
  using namespace nb::device;
  if (device == cpu::value) return Memory::host;
  const bool is_shared =
      device == cuda_host::value || device == rocm_host::value || device == cuda_managed::value;
  return is_shared ? Memory::shared : Memory::device;
}

/// A kernel would read another device's memory as its own.
void check_device(int number) {
  if (!detail::has_device()) return;
  const int own = natively(detail::device_number);
  if (number == own) return;
  detail::fail(ErrorCode::invalid_argument, "an array is on device ", number,
               ", but Talweg works on device ", own,
               "; move it there, or choose the device before the first call, as with "
               "torch.cuda.set_device");
}

/// PyTorch exports no tensor that autograd tracks. A detached one has the same memory.
nb::object untracked(nb::handle array) {
  return nb::getattr(array, "requires_grad", nb::none()).is(nb::bool_(true))
             ? array.attr("detach")()
             : nb::borrow(array);
}

template <class Imported>
Tensor import_as(nb::handle array) {
  Imported imported;
  Tensor tensor;
  if (!nb::try_cast(array, imported, false)) return tensor;
  for (const ScalarType type : scalar_types) {
    if (imported.dtype() == dtype_of(type)) tensor.type = type;
  }
  const auto rank = static_cast<int>(imported.ndim());
  tensor.data = const_cast<void*>(static_cast<const void*>(imported.data()));
  tensor.shape = Shape::from(imported.shape_ptr(), rank);
  tensor.strides = Shape::from(imported.stride_ptr(), rank);
  tensor.memory = memory_on(imported.device_type());
  if (tensor.memory == Memory::device) check_device(imported.device_id());
  tensor.writable = !Imported::ReadOnly;
  tensor.owner = std::make_shared<Imported>(std::move(imported));
  return tensor;
}

std::string describe_object(nb::handle array) {
  const nb::object dtype = nb::getattr(array, "dtype", nb::none());
  return concat("a ", nb::type_name(array.type()).c_str(),
                dtype.is_none() ? "" : concat(" of ", nb::str(dtype).c_str()));
}

/// Python may drop an array after Kokkos has ended, when its memory can no longer be freed.
void drop_owner(void* owner) noexcept {
  if (Kokkos::is_initialized()) delete static_cast<std::shared_ptr<const void>*>(owner);
}

template <class... Traits>
nb::any export_as(const Tensor& tensor) {
  const std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
  const nb::capsule owner(new std::shared_ptr<const void>(tensor.owner), drop_owner);
  const bool on_device = tensor.memory == Memory::device;
  static double nothing = 0;  // NumPy would allocate for an empty array without an address
  return nb::borrow<nb::any>(nb::cast(nb::ndarray<Traits...>(
      tensor.size() > 0 ? tensor.data : &nothing, shape.size(), shape.data(), owner,
      tensor.strides.begin(), dtype_of(tensor.type),
      on_device ? own_device : nb::device::cpu::value, on_device ? detail::device_number() : 0)));
}

}  // namespace

Tensor tensor_in_place(nb::handle array) {
  const nb::object plain = untracked(array);
  Tensor tensor = import_as<nb::ndarray<>>(plain);
  if (!tensor) tensor = import_as<nb::ndarray<nb::ro>>(plain);
  return tensor;
}

Tensor tensor_of(nb::handle array, std::string_view what) {
  if (array.is_none()) return {};
  if (Tensor tensor = tensor_in_place(array)) return tensor;
  throw nb::type_error(
      concat("talweg: ", what, " is ", describe_object(array),
             ", which cannot be used in place, and a copy would go unnoticed. Pass "
             "an array of float32 or float64, or for an extra or ids also of int32 or int64, in "
             "this machine's byte order and with strides of whole elements")
          .c_str());
}

Tensor tensor_to_read(nb::handle numbers, std::string_view what, bool keeps_integers) {
  if (numbers.is_none()) return {};
  if (nb::hasattr(numbers, "filled")) {  // a masked entry is no number
    const bool has_gaps =
        nb::cast<bool>(nb::module_::import_("numpy.ma").attr("is_masked")(numbers));
    if (has_gaps) return tensor_of(numbers.attr("astype")("float64").attr("filled")(NAN), what);
  }
  Tensor own = tensor_in_place(numbers);
  if (own && (keeps_integers || detail::is_real(own.type))) return own;
  const nb::object array = nb::module_::import_("numpy").attr("asarray")(numbers);
  const bool is_whole = nb::cast<std::string>(array.attr("dtype").attr("kind")) != "f";
  return tensor_of(array.attr("astype")(keeps_integers && is_whole ? "int64" : "float64",
                                        "casting"_a = "same_kind"),
                   what);
}

Tensor tensor_like(nb::handle numbers, const Tensor& model, std::string_view what) {
  if (numbers.is_none() || !model || model.memory != Memory::host) return tensor_of(numbers, what);
  const nb::module_ numpy = nb::module_::import_("numpy");
  nb::object array = numpy.attr("asarray")(untracked(numbers), detail::to_text(model.type));
  if (nb::cast<int>(array.attr("ndim")) == 0)
    array = numpy.attr("full")(std::vector(model.shape.begin(), model.shape.end()), array);
  return tensor_of(array, what);
}

nb::any array_of(const Tensor& tensor, bool is_writable) {
  if (tensor.memory == Memory::device) return export_as<nb::array_api>(tensor);
  return is_writable ? export_as<nb::numpy>(tensor) : export_as<nb::numpy, nb::ro>(tensor);
}

NamedArrays arrays_of(const NamedTensors& tensors) {
  NamedArrays arrays;
  for (const auto& [name, tensor] : tensors) arrays[name] = array_of(tensor, true);
  return arrays;
}

nb::any array_of(const std::vector<double>& numbers) {
  const auto copy = std::make_shared<std::vector<double>>(numbers);
  Tensor tensor(copy->data(), {static_cast<std::int64_t>(copy->size())});
  tensor.owner = copy;
  return array_of(tensor, true);
}

void set_option(Options& options, std::string_view key, nb::handle value) {
  if (value.is_none()) return;
  if (nb::isinstance<nb::bool_>(value)) {
    options.set(key, nb::cast<bool>(value));
  } else if (nb::isinstance<nb::str>(value) || nb::hasattr(value, "__fspath__")) {
    options.set(key, nb::cast<std::filesystem::path>(value).string());
  } else if (nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value)) {
    std::string words;
    for (const nb::handle item : value) words += concat(double(nb::float_(item)), " ");
    options.set(key, words);
  } else if (nb::hasattr(value, "__float__")) {
    options.set(key, double(nb::float_(value)));
  } else {
    throw nb::type_error(concat("talweg: option ", detail::quote(key), " is ",
                                describe_object(value), "; pass a number, a bool or a word")
                             .c_str());
  }
}

Options options_of(const std::string& text, const nb::kwargs& keywords) {
  Options options(text);
  for (const auto& [key, value] : keywords) set_option(options, nb::str(key).c_str(), value);
  return options;
}

Communicator communicator_of(nb::handle comm) {
  if (comm.is_none()) return {};
  if (!nb::hasattr(comm, "py2f") || !nb::hasattr(comm, "Get_rank")) {
    throw nb::type_error(
        concat("talweg: the communicator is ", describe_object(comm), ", not one of mpi4py's")
            .c_str());
  }
#ifdef TALWEG_ENABLE_MPI
  const nb::module_ mpi = nb::module_::import_("mpi4py.MPI");
  // A handle is a pointer in some MPIs, and an integer in others.
  const auto own_world = (std::uintptr_t)MPI_COMM_WORLD;
  if (nb::cast<std::uintptr_t>(mpi.attr("_handleof")(mpi.attr("COMM_WORLD"))) != own_world) {
    detail::fail(ErrorCode::unavailable, "mpi4py uses another MPI library than Talweg was built ",
                 "with; install both with the same mpicc");
  }
#endif
  return Communicator::from_fortran(nb::cast<int>(comm.attr("py2f")()));
}

Distribution distribution_of(const Part& part) {
  if (!part) return Replicated();
  if (const auto* box = std::get_if<BoxPart>(&*part)) return Box{box->global_shape, box->offset};
  if (const auto* owned = std::get_if<OwnedBy>(&*part)) return *owned;
  return Indexed{tensor_of(std::get<IndexedPart>(*part).ids, "the array of ids")};
}

}  // namespace talweg::python

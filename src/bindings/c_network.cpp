// The calls of the C API for a network.

#include "bindings/c_support.hpp"
#include "core/tensors.hpp"

using namespace talweg;

struct talweg_network : c::Handle<Network> {};

namespace {

/// Runs `work(network, place)`, and waits for its kernels.
template <class Work>
int with_network(talweg_network* handle, const Work& work) noexcept {
  return c::guarded([&] {
    Network& network = c::object_of(handle);
    work(network, handle->place);
    handle->place.fence();
  });
}

template <class T>
void give(T* place, T value) {
  if (place != nullptr) *place = value;
}

std::string_view terms_in(const char* wanted) { return wanted != nullptr ? wanted : "value"; }

const Tensor& array_named(const Network::Arrays& arrays, const char* name) {
  const auto found = arrays.find(c::text(name));
  if (found == arrays.end())
    detail::fail(ErrorCode::invalid_argument, "the network has no array ",
                 detail::quote(c::text(name)), "; its first is \"0.weight\"");
  return found->second;
}

}  // namespace

int talweg_network_create(int count, const int64_t* widths, const char* options,
                          talweg_network** out) {
  return c::create(out, [&](talweg_network& handle) {
    const int64_t* first = &c::required(widths, "the array of widths");
    handle.place = c::Place::named_in(options);
    handle.object.emplace(handle.place.execution(),
                          std::vector<std::int64_t>(first, first + std::max(count, 0)),
                          c::without_memory(options));
  });
}

void talweg_network_destroy(talweg_network* network) { delete network; }

int talweg_add_network(talweg_optimizer* optimizer, const char* name, talweg_network* network,
                       const char* layer_options) {
  return c::with_optimizer(optimizer, [&](Optimizer& opt) {
    opt.add_network(c::text(name), c::object_of(network), layer_options);
  });
}

int talweg_standardize(talweg_network* network, const talweg_array* inputs,
                       const talweg_array* targets, int* is_done) {
  return with_network(network, [&](Network& net, const c::Place& place) {
    give<int>(is_done, net.standardize(place.tensor(inputs), place.tensor(targets)) ? 1 : 0);
  });
}

int talweg_predict(talweg_network* network, const talweg_array* inputs,
                   const talweg_array* outputs) {
  return talweg_differentiate(network, inputs, nullptr, outputs);
}

int talweg_differentiate(talweg_network* network, const talweg_array* inputs, const char* wanted,
                         const talweg_array* results) {
  return with_network(network, [&](Network& net, const c::Place& place) {
    net.differentiate(place.tensor(inputs), terms_in(wanted), place.tensor(results));
  });
}

int talweg_network_loss(talweg_network* network, const talweg_array* inputs,
                        const talweg_array* targets, double* loss) {
  return with_network(network, [&](Network& net, const c::Place& place) {
    c::required(loss, "the place for the loss") =
        net.loss(place.tensor(inputs), place.tensor(targets));
  });
}

int talweg_backpropagate(talweg_network* network, const talweg_array* inputs,
                         const talweg_array* targets, int term, int64_t all_points, double* loss) {
  return talweg_backpropagate_terms(network, inputs, nullptr, targets, term, all_points, loss);
}

int talweg_backpropagate_terms(talweg_network* network, const talweg_array* inputs,
                               const char* wanted, const talweg_array* targets, int term,
                               int64_t all_points, double* loss) {
  return with_network(network, [&](Network& net, const c::Place& place) {
    give(loss, net.backpropagate_terms(place.tensor(inputs), terms_in(wanted),
                                       place.tensor(targets), {term, all_points}));
  });
}

int talweg_backpropagate_residuals(talweg_network* network, const talweg_array* inputs,
                                   const char* wanted, const talweg_array* residuals,
                                   const talweg_array* slopes, int term, int64_t all_points,
                                   double* loss) {
  return with_network(network, [&](Network& net, const c::Place& place) {
    give(loss, net.backpropagate_residuals(place.tensor(inputs), terms_in(wanted),
                                           place.tensor(residuals), place.tensor(slopes),
                                           {term, all_points}));
  });
}

int talweg_backward(talweg_network* network, const talweg_array* inputs, const char* wanted,
                    const talweg_array* cotangents, const talweg_array* input_cotangents, int add) {
  return with_network(network, [&](Network& net, const c::Place& place) {
    net.backward_terms(place.tensor(inputs), terms_in(wanted), place.tensor(cotangents),
                       place.tensor(input_cotangents), add != 0);
  });
}

int talweg_network_array(talweg_network* network, const char* name, talweg_array* weights,
                         talweg_array* gradient) {
  return with_network(network, [&](Network& net, const c::Place&) {
    give(weights, c::array_of(array_named(net.weights(), name)));
    give(gradient, c::array_of(array_named(net.gradients(), name)));
  });
}

int talweg_export_weights(talweg_network* network, const char* name, const talweg_array* values) {
  return with_network(network, [&](Network& net, const c::Place&) {
    const c::Place host{};
    const Network::Arrays arrays = net.state_dict();
    copy(host.execution(), host.tensor(values), array_named(arrays, name));
    host.fence();
  });
}

int talweg_import_weights(talweg_network* network, int count, const char* const* names,
                          const talweg_array* arrays) {
  return with_network(network, [&](Network& net, const c::Place&) {
    net.load_state_dict(c::named_tensors({}, count, names, arrays));
  });
}

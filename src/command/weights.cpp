// talweg export, and talweg import.

#include <cmath>
#include <iostream>

#include <talweg/optimizer.hpp>

#include "command/commands.hpp"
#include "command/coupling/named_flags.hpp"
#include "command/coupling/run.hpp"
#include "command/formats/weights.hpp"
#include "core/option_table.hpp"
#include "network/host_weights.hpp"
#include "persistence/networks.hpp"
#include "persistence/upgrade.hpp"
#include "problem/network_names.hpp"

namespace talweg::command {
namespace {

/// For each name in the new file, the name in the old one, as a flag chooses. Without the
/// flag, `takes_all` says whether to take every array or none.
std::map<std::string, std::string> choose_names(const Arguments& arguments, const std::string& flag,
                                                const std::vector<std::string>& present,
                                                bool takes_all = true) {
  std::map<std::string, std::string> chosen;
  for (const std::string& word : arguments.all(flag)) {
    const bool is_plain = std::count(present.begin(), present.end(), word) > 0;
    const std::size_t equals = is_plain ? std::string::npos : word.find('=');
    const std::string old_name = word.substr(equals + 1);
    if (std::count(present.begin(), present.end(), old_name) == 0) {
      const std::string_view near = closest(old_name, {present.begin(), present.end()});
      refuse("it has no ", flag == "--extra" ? "extra" : "array of real numbers", " named ",
             quote(old_name), near.empty() ? "" : concat("; did you mean ", quote(near), "?"));
    }
    if (!chosen.emplace(word.substr(0, equals), old_name).second)
      refuse(flag, " gives the name ", quote(word.substr(0, equals)), " twice");
  }
  if (takes_all && !arguments.has(flag)) {
    for (const std::string& name : present) chosen[name] = name;
  }
  return chosen;
}

StoredWeights open_weights(const std::string& path) {
  const InputFile file(path);
  if (file.is_zip()) return open_npz(path);
  if (file.read(8, 1) == "{" || fs::path(path).extension() == ".safetensors")
    return open_safetensors(path);
  if (!file.is_hdf5()) refuse("it is not a safetensors, .npz or HDF5 file");
  const std::unique_ptr<Datasets> datasets = open_datasets(path, Access::read);
  if (datasets->is_checkpoint()) refuse("it is a checkpoint already");
  StoredWeights weights;
  for (const std::string& name : datasets->paths()) {
    StoredWeight& weight = weights[name];
    if (datasets->has_reals(name)) weight = StoredWeight::in(examine({path, name}, {}));
  }
  return weights;
}

/// Has the reader load an array into memory of its own, and returns that.
const Tensor& hold(const World& world, StoredArray& array) {
  if (!array.local_parts) {
    const Patch patch{whole(array.shape), world.allocate(array.type, array.shape)};
    array.local_parts = LocalParts{{patch}, nullptr, true};
  }
  return array.local_parts->patches.front().data;
}

struct HeldNetwork {
  HostWeights::Arrays weights, units;
};

std::vector<HeldNetwork> hold_networks(const World& world, Contents& contents,
                                       const std::string& best) {
  std::vector<HeldNetwork> networks;
  for (const auto& [key, description] : contents.shared[run_record].attributes) {
    if (key.rfind(network_attribute, 0) != 0) continue;
    const std::string prefix = prefix_of_network(key.substr(network_attribute.size()));
    HeldNetwork& network = networks.emplace_back();
    for (int k = 0; contents.parameters.count(prefix + weight_name(k)) > 0; ++k) {
      for (const std::string& name : {weight_name(k), bias_name(k)})
        network.weights[name] = hold(world, contents.parameters.at(prefix + name).arrays.at(best));
    }
    for (const char* name : unit_names)
      network.units[name] = hold(world, contents.root.arrays.at(prefix + name));
  }
  return networks;
}

/// Other libraries know nothing of a standardization, so the weights take it in.
void fold_units(const Executor& executor, const HeldNetwork& network) {
  HostWeights folded(executor, network.weights, network.units);
  folded.express_plainly();
  folded.write_weights(executor, network.weights);
  folded.write_units(executor, network.units);
}

Weights read_best_values(const World& world, const std::string& path, const Arguments& arguments) {
  CheckpointReader reader(&world.executor(), world.comm(), {path});
  Contents& contents = reader.contents();
  upgrade(contents);
  const std::string best = contents.shared[run_record].get<std::string>("best_array");
  Weights weights;
  const auto take = [&](const std::string& name, StoredArray& array) {
    if (!weights.emplace(name, Slab::whole(hold(world, array))).second)
      refuse(quote(name), " names a parameter and an extra; rename one, as in --extra NEW=", name);
  };
  const auto parameters = choose_names(arguments, "--parameter", names_in(contents.parameters));
  for (const auto& [name, old_name] : parameters)
    take(name, contents.parameters.at(old_name).arrays.at(best));
  for (const auto& [name, old_name] : choose_names(
           arguments, "--extra", names_in(contents.root.arrays), arguments.has("--extras")))
    take(name, contents.root.arrays.at(old_name));
  const std::vector<HeldNetwork> networks = hold_networks(world, contents, best);
  reader.verify(true);
  reader.read();
  for (const HeldNetwork& network : networks) fold_units(world.executor(), network);
  if (path == arguments.words[0]) return weights;

  // It is the checkpoint of a coupled run, whose masked cells hold no values.
  const RunFolder folder(arguments.words[0]);
  const Setup setup = folder.setup();
  for (const auto& [name, old_name] : parameters) {
    const Slab& values = weights.at(name);
    Mask(read_stored(world, setup, folder.setup_folder(), old_name, "mask", values))
        .fill(values, std::nan(""));
  }
  return weights;
}

void refuse_to_replace(const std::string& path, const Arguments& arguments) {
  if (fs::exists(path) && !arguments.has("--force"))
    refuse(path, " exists; add --force to replace it");
}

void report_weights(const Arguments& arguments, const Weights& weights,
                    const std::vector<std::string>& left_out) {
  Json names = Json::array();
  std::int64_t count = 0;
  for (const auto& [name, slab] : weights) {
    names.push_back(name);
    count += slab.data.size();
  }
  const std::string& path = arguments.words[1];
  if (arguments.json)
    return print_json({{"path", path}, {"parameters", names}, {"left_out", left_out}});
  for (const std::string& name : left_out)
    std::cout << "Left out " << quote(name) << ", which does not hold real numbers.\n";
  std::cout << "Wrote " << weights.size() << (weights.size() == 1 ? " array" : " arrays")
            << " with " << count << " entries to " << path << ".\n";
}

}  // namespace

ExitCode export_weights(const Arguments& arguments) {
  const std::string from = checkpoint_at(arguments.words[0]);
  const std::string& to = arguments.words[1];
  const std::string ending = lower_case(fs::path(to).extension().string());
  const auto write = ending == ".safetensors"               ? write_safetensors
                     : ending == ".npz"                     ? write_npz
                     : ending == ".h5" || ending == ".hdf5" ? write_datasets
                                                            : nullptr;
  if (write == nullptr) refuse(to, " must end in .safetensors, .npz or .h5");
  refuse_to_replace(to, arguments);
  const World world;
  const Weights weights = about(from, [&] { return read_best_values(world, from, arguments); });
  about(to, [&] {
    Replacement replacement(to);
    write(world, replacement.temporary_path(), weights);
    replacement.commit();
  });
  report_weights(arguments, weights, {});
  return fine;
}

ExitCode import_weights(const Arguments& arguments) {
  const std::string& from = arguments.words[0];
  refuse_to_replace(arguments.words[1], arguments);
  const auto chosen_type = static_cast<ScalarType>(
      Option::choice("--type", {"auto", "float32", "float64"}, "")
          .parse(arguments.has("--type") ? arguments.all("--type").back() : "auto"));
  const World world;
  Optimizer optimizer(world.executor().execution(), arguments.options());
  Weights weights;
  std::vector<std::string> left_out;
  about(from, [&] {
    const StoredWeights stored = open_weights(from);
    std::vector<std::string> names;
    for (const auto& [name, weight] : stored) (weight.read ? names : left_out).push_back(name);
    if (names.empty()) refuse("it has no array of real numbers");
    for (const auto& [name, old_name] : choose_names(arguments, "--parameter", names)) {
      const StoredWeight& weight = stored.at(old_name);
      const ScalarType type =
          chosen_type == ScalarType::none ? weight.encoding.type() : chosen_type;
      const Slab& slab = weights[name] = Slab::whole(world.allocate(type, weight.encoding.shape));
      about(quote(old_name), [&] { weight.read(world, slab); });
      optimizer.add(name, slab.data);
    }
  });
  about(arguments.words[1], [&] {
    Replacement replacement(arguments.words[1]);
    optimizer.save(replacement.temporary_path());
    replacement.commit();
  });
  if (arguments.has("--parameter")) left_out.clear();
  report_weights(arguments, weights, left_out);
  return fine;
}

}  // namespace talweg::command

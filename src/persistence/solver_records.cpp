#include "persistence/solver_records.hpp"

#include <algorithm>
#include <numeric>

#include "comm/agreement.hpp"
#include "comm/staged.hpp"
#include "core/option_table.hpp"
#include "kernels/copy.hpp"
#include "persistence/mismatch.hpp"
#include "persistence/stored_arrays.hpp"

namespace talweg::detail {
namespace {

using Place = StateRecord::Place;
using Changes = std::vector<std::function<void()>>;

/// A record's name may be a kind and then a name of the caller's, which messages quote.
std::string record_title(const std::string& name) {
  const std::size_t space = name.find(' ');
  return space == std::string::npos
             ? concat("the state of ", name)
             : concat(name.substr(0, space + 1), quote(name.substr(space + 1)));
}

/// The array as one vector. Unless every rank has it, its owner has it in `data`.
StoredArray stored_whole(const Comm& comm, const StateRecord::Array& array, const Tensor& data) {
  if (array.place == Place::replicated) return stored_replica(data);
  StoredArray stored{array.type, {array.size}, 0, LocalParts()};
  if (array.owner == comm.rank())
    stored.local_parts->patches.push_back({whole(stored.shape), data});
  return stored;
}

/// The shares of a sum, with a row for each rank.
StoredArray stored_shares(const Comm& comm, const StateRecord::Array& array) {
  const Shape row{1, array.size};
  const Patch own{{{comm.rank(), 0}, row},
                  dense_tensor(array.data.data, array.type, row, array.data.memory)};
  return {array.type, {comm.size(), array.size}, 0, LocalParts{{own}, nullptr}};
}

/// A sum is stored added up, for any number of ranks. With `by_rank` it is also stored as shares,
/// so that the same ranks resume with the same bits.
void store_array(const Executor& executor, const Comm& comm, const StateRecord::Array& array,
                 bool by_rank, Record& record) {
  Tensor data = array.data;
  if (array.place == Place::summed && comm.size() > 1) {
    const bool owns = array.owner == comm.rank();
    Staging staging;
    collectively(comm, [&] {
      if (owns) data = executor.allocate("talweg::checkpoint::sum", array.type, {array.size});
      staging = {executor, 2 * array.data.size() * size_of(array.type)};
    });
    sum_to_rank(array.owner, executor, comm, array.data, owns ? data.data : nullptr, staging);
    executor.fence();
    if (by_rank) record.arrays[array.name + "_by_rank"] = stored_shares(comm, array);
  }
  record.arrays[array.name] = stored_whole(comm, array, data);
}

void prepare_array(const Executor& executor, const Comm& comm, const StateRecord::Array& array,
                   const std::string& title, Record& record, Changes& changes) {
  if (array.may_be_absent && record.arrays.count(array.name) == 0) return;
  const auto shares = record.arrays.find(array.name + "_by_rank");
  if (shares != record.arrays.end() && shares->second.shape[0] == comm.size())
    return read_array_into(record, title, shares->first, stored_shares(comm, array));
  read_array_into(record, title, array.name, stored_whole(comm, array, array.data));
  if (array.place == Place::summed && array.owner != comm.rank())
    changes.emplace_back([&executor, share = array.data] { fill(executor, share, 0); });
}

/// The ranks' own vectors, end to end.
StoredArray stored_end_to_end(const Comm& comm, const std::vector<std::int64_t>& lengths,
                              const Tensor& own) {
  const std::int64_t zero = 0;
  const std::int64_t first = std::accumulate(lengths.begin(), lengths.begin() + comm.rank(), zero);
  StoredArray stored{
      own.type, {std::accumulate(lengths.begin(), lengths.end(), zero)}, 0, LocalParts()};
  if (own.size() > 0) stored.local_parts->patches.push_back({{{first}, own.shape}, own});
  return stored;
}

void store_varying(const Comm& comm, const StateRecord::Varying& vector, Record& record) {
  StoredArray stored = stored_replica(vector.data);
  if (vector.copies == StateRecord::Copies::by_rank) {
    const std::vector<std::int64_t> lengths = comm.all_gathered({vector.data.size()});
    std::string words;
    for (const std::int64_t own : lengths) words += concat(words.empty() ? "" : " ", own);
    stored = stored_end_to_end(comm, lengths, vector.data);
    if (stored.shape[0] > 0) record.attributes[vector.name + "_lengths"] = words;
  }
  if (stored.shape[0] > 0) record.arrays[vector.name] = std::move(stored);
}

void prepare_varying(const Executor& executor, const Comm& comm, const StateRecord::Varying& vector,
                     const std::string& title, Record& record, Changes& changes) {
  const auto found = record.arrays.find(vector.name);
  std::int64_t size = found != record.arrays.end() ? found->second.shape.count() : 0;
  const bool is_stored = size > 0;
  std::vector<std::int64_t> lengths;
  if (is_stored && vector.copies == StateRecord::Copies::by_rank) {
    const Option number = Option::integer(vector.name, 0, non_negative, "");
    for (const std::string_view word :
         split(record.get<std::string>(vector.name + "_lengths"), ' '))
      lengths.push_back(static_cast<std::int64_t>(number.parse(word)));
    if (length(lengths) != comm.size()) {
      changes.emplace_back([adopt = vector.adopt] { adopt({}); });
      return;
    }
    size = std::min(size, lengths[comm.rank()]);
  }
  Tensor own;
  if (vector.is_on_host) {
    const auto values = std::make_shared<std::vector<double>>(size);
    own = Tensor(values->data(), {size});
    own.owner = values;
  } else {
    own = executor.allocate("talweg::state", ScalarType::float64, {size});
  }
  if (is_stored) {
    read_array_into(record, title, vector.name,
                    lengths.empty() ? stored_replica(own) : stored_end_to_end(comm, lengths, own));
  }
  changes.emplace_back([adopt = vector.adopt, own] { adopt(own); });
}

/// Some releases have stored integers as doubles.
double stored_number(const Record& record, const StateRecord::Number& number) {
  const auto found = record.attributes.find(number.name);
  const bool is_integer =
      found != record.attributes.end() && std::holds_alternative<std::int64_t>(found->second);
  const double value = is_integer ? static_cast<double>(record.get<std::int64_t>(number.name))
                                  : record.get<double>(number.name);
  if (number.is_integer && !(value >= 0 && value <= number.largest))
    fail(ErrorCode::checkpoint_damaged, "attribute ", quote(number.name), " is out of range");
  return value;
}

}  // namespace

void store_solver_state(const Executor& executor, const Comm& comm,
                        const std::vector<StateRecord>& state, bool by_rank, Contents& contents) {
  for (const StateRecord& declared : state) {
    Record& record = contents.shared[declared.name];
    record.attributes.insert(declared.identity.begin(), declared.identity.end());
    for (const StateRecord::Number& number : declared.numbers) {
      record.attributes[number.name] = number.is_integer
                                           ? Attribute(static_cast<std::int64_t>(number.get()))
                                           : Attribute(number.get());
    }
    for (const StateRecord::Array& array : declared.arrays)
      store_array(executor, comm, array, by_rank, record);
    for (const StateRecord::Varying& vector : declared.varying) store_varying(comm, vector, record);
  }
}

std::function<void()> prepare_to_load_solver_state(const Executor& executor, const Comm& comm,
                                                   const std::vector<StateRecord>& state,
                                                   Contents& contents) {
  for (auto stored = contents.shared.rbegin(); stored != contents.shared.rend(); ++stored) {
    const auto has_its_name = [&](const StateRecord& own) { return own.name == stored->first; };
    if (stored->first != run_record && std::none_of(state.begin(), state.end(), has_its_name))
      mismatch(record_title(stored->first), " is in the file but not here");
  }
  Changes changes;
  for (const StateRecord& declared : state) {
    const std::string title = record_title(declared.name);
    const auto found = contents.shared.find(declared.name);
    if (found == contents.shared.end()) mismatch(title, " is here but not in the file");
    Record& record = found->second;
    for (const auto& [key, text] : declared.identity) {
      if (record.get<std::string>(key) != text)
        mismatch(title, " has ", key, " \"", record.get<std::string>(key), "\" in the file and \"",
                 text, "\" here");
    }
    for (const StateRecord::Number& number : declared.numbers)
      changes.emplace_back(
          [set = number.set, value = stored_number(record, number)] { set(value); });
    for (const StateRecord::Array& array : declared.arrays)
      prepare_array(executor, comm, array, title, record, changes);
    for (const StateRecord::Varying& vector : declared.varying)
      prepare_varying(executor, comm, vector, title, record, changes);
  }
  return [changes] {
    for (const auto& change : changes) change();
  };
}

}  // namespace talweg::detail

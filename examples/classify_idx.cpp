// Data-parallel training of a 784-256-128-100-10 network on MNIST-like images. Each rank takes its
// share of every batch, so the rank count changes only the order of summation.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/idx.hpp"
#include "common/space.hpp"
#include "common/training.hpp"

namespace example {

constexpr std::int64_t pixel_count = LabelledImages::pixels_per_image;
constexpr std::int64_t class_count = LabelledImages::classes;

/// The rate falls by a fifth in each epoch of 60,000 images, whatever --epochs says, so a short
/// run can be carried on as a longer one.
const char* const shared_options =
    "schedule=exponential decay_steps=469 decay_rate=0.8 min_lr_factor=0.02";

const std::map<std::string, std::string> tuned_options{
    {"adam", "lr=2e-3"},
    {"adamw", "lr=2e-3"},
    {"adamax", "lr=5e-3"},
    {"nadam", "lr=2e-3"},
    {"radam", "lr=5e-3"},
    {"sgd", "lr=0.05 momentum=0.9"},
    {"adagrad", "lr=0.02"},
    {"adadelta", "lr=2"},
    {"rmsprop", "lr=3e-4 momentum=0.9"},
    {"rprop", "step_max=1e-3"},
    {"lars", "lr=3"},
    {"lamb", "lr=5e-3"},
    {"lion", "lr=3e-4"},
    {"shampoo", "lr=2e-3 block_size=256 precondition_frequency=20"},
    {"kl_shampoo", "lr=2e-3 block_size=256 precondition_frequency=20"},
    {"soap", "lr=2e-3 block_size=256 precondition_frequency=20 basis=qr"},
    {"lingvo_shampoo",
     "lr=0.03 momentum=0.9 start_preconditioning_steps=50 statistics_computation_frequency=20 "
     "block_size=256 block_partition_threshold_size=256"},
    {"muon", "lr=5e-3"},
    {"kfac", "lr=0.05 damping=3e-2 norm_constraint=2e-4 curvature_period=5 inverse_period=20"},
    {"lbfgs", "schedule=constant history=20"},
};

template <class T>
Kokkos::View<T*, Space> to_device(const std::vector<T>& values) {
  Kokkos::View<T*, Space> copy("data", values.size());
  Kokkos::deep_copy(copy, Kokkos::View<const T*, Kokkos::HostSpace>(values.data(), values.size()));
  return copy;
}

/// Images in the order in which they will be drawn.
struct DataSet {
  Kokkos::View<std::uint8_t*, Space> pixels, labels;
  Kokkos::View<std::int64_t*, Space> order;

  std::int64_t size() const { return static_cast<std::int64_t>(labels.extent(0)); }
};

DataSet load(const World& world, const std::string& folder, const std::string& prefix) {
  LabelledImages images;
  world.together([&] { images = read_idx(folder, prefix); });
  std::vector<std::int64_t> order(images.labels.size());
  std::iota(order.begin(), order.end(), 0);
  return {to_device(images.pixels), to_device(images.labels), to_device(order)};
}

/// The order depends only on the seed and the epoch, so a resumed run draws the same batches.
void shuffle(DataSet& data, std::int32_t seed, std::int64_t epoch) {
  std::vector<std::int64_t> order(data.labels.extent(0));
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> keys(order.size());
  talweg::fill_random(Kokkos::DefaultHostExecutionSpace(), {keys.data(), {data.size()}},
                      talweg::derive_seed({seed, epoch}, "shuffle"), "distribution=uniform");
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return keys[a] < keys[b]; });
  data.order = to_device(order);
}

/// Some images, their classes, and the network's scores for them.
struct Batch {
  Matrix<float> images, scores;
  Kokkos::View<std::int32_t*, Space> labels;
};

/// Puts the images at [first, first + count) in the data's order into the start of `room`.
Batch gather(const DataSet& data, std::int64_t first, std::int64_t count, const Batch& room) {
  const Kokkos::pair<std::int64_t, std::int64_t> rows(0, count);
  const Batch batch{Kokkos::subview(room.images, rows, Kokkos::ALL),
                    Kokkos::subview(room.scores, rows, Kokkos::ALL),
                    Kokkos::subview(room.labels, rows)};
  Kokkos::parallel_for(
      "gather_batch", Range(0, count), KOKKOS_LAMBDA(std::int64_t i) {
        const std::uint8_t* image = &data.pixels(data.order(first + i) * pixel_count);
        float* row = &batch.images(i, 0);
        for (std::int64_t j = 0; j < pixel_count; ++j)
          row[j] = static_cast<float>(image[j]) * (1.0F / 255);
        batch.labels(i) = data.labels(data.order(first + i));
      });
  return batch;
}

KOKKOS_INLINE_FUNCTION std::int64_t best_class(const Matrix<float>& scores, std::int64_t i) {
  std::int64_t best = 0;
  for (std::int64_t c = 1; c < class_count; ++c) best = scores(i, c) > scores(i, best) ? c : best;
  return best;
}

double accuracy(const World& world, const talweg::Network& network, const DataSet& data,
                const Batch& room) {
  const auto batch_size = static_cast<std::int64_t>(room.labels.extent(0));
  const World::Share share = world.share(data.size());
  double correct = 0;
  for (std::int64_t done = 0; done < share.count; done += batch_size) {
    const std::int64_t first = share.first + done;
    const std::int64_t count = std::min(batch_size, share.count - done);
    const Batch batch = gather(data, first, count, room);
    network.predict(batch.images, batch.scores);
    double in_batch = 0;
    Kokkos::parallel_reduce(
        "accuracy", Range(0, count),
        KOKKOS_LAMBDA(std::int64_t i, double& sum) {
          sum += best_class(batch.scores, i) == batch.labels(i) ? 1 : 0;
        },
        in_batch);
    correct += in_batch;
  }
  const auto own = static_cast<double>(share.count);
  return talweg::Gatherer(Space(), MPI_COMM_WORLD).mean(correct / own, own);
}

void train(const World& world, const CommandLine& flags) {
  const std::int64_t epochs = flags.integer("epochs", 0, 1'000'000);
  const std::int64_t steps = flags.integer("steps", 0, 1'000'000'000);
  const std::int64_t log_every = flags.integer("log-every", 0, 1'000'000'000);
  const std::int32_t seed = chosen_seed(flags);
  talweg::Optimizer optimizer(Space(), MPI_COMM_WORLD,
                              chosen_options(flags, shared_options, tuned_options));
  DataSet training = load(world, flags.text("data"), "train");
  const DataSet test = load(world, flags.text("data"), "t10k");
  // A line search needs the same objective each time, so there an epoch is one step.
  const std::int64_t batch_size = uses_method(optimizer, "lbfgs") ? training.size() : 128;
  const std::int64_t most = batch_size / world.size + 1;
  const Batch room{Matrix<float>("images", most, pixel_count),
                   Matrix<float>("scores", most, class_count),
                   Kokkos::View<std::int32_t*, Space>("labels", most)};

  talweg::Network network(Space(), {pixel_count, 256, 128, 100, class_count},
                          talweg::Options("activation=relu loss=cross_entropy").set("seed", seed));
  optimizer.add_network("classifier", network);

  // A run may be stopped in mid epoch, so the checkpoint holds where it is in the data.
  std::int64_t batches_done = 0;
  double loss = 0;
  optimizer.add_extra("batches_done", {&batches_done, {}});
  optimizer.add_extra("epoch_loss", {&loss, {}});
  const std::int64_t batches = (training.size() + batch_size - 1) / batch_size;
  Journal journal(world, flags, optimizer, "epoch,loss,test_accuracy", batches);

  const std::int64_t end = steps > 0 ? steps : epochs * batches;
  shuffle(training, seed, batches_done / batches + 1);
  while (batches_done < end) {
    const std::int64_t start = batches_done % batches * batch_size;
    const auto [first, count] = world.share(std::min(batch_size, training.size() - start));
    const Batch batch = gather(training, start + first, count, room);
    const double own = network.backpropagate(batch.images, batch.labels);
    loss += optimizer.step(own).objective / static_cast<double>(batches);
    const std::int64_t in_epoch = batches_done++ % batches + 1;
    if (in_epoch == batches || batches_done == end ||
        (log_every > 0 && batches_done % log_every == 0)) {
      const double epoch = static_cast<double>(batches_done) / static_cast<double>(batches);
      const double mean = loss * static_cast<double>(batches) / static_cast<double>(in_epoch);
      const double score = journal.untimed([&] { return accuracy(world, network, test, room); });
      journal.record({epoch, mean, score});
      world.print("epoch %5.4g   loss %.4f   accuracy %.4f\n", epoch, mean, score);
    }
    if (in_epoch == batches) {
      shuffle(training, seed, batches_done / batches + 1);
      loss = 0;
    }
    if (!journal.go_on(batches_done == end)) break;
  }
  optimizer.restore_best();
  world.print("method=%s status=%s ranks=%d epochs=%lld seconds=%.2f test_accuracy=%.4f\n",
              flags.text("method").c_str(), journal.status(), world.size,
              static_cast<long long>(batches_done / batches), journal.seconds(),
              accuracy(world, network, test, room));
}

}  // namespace example

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      {"Trains a classifier on 28x28 images in IDX files, such as Fashion-MNIST.",
       example::with_training_flags(
           {{"data", "DIR", "/usr/share/datasets/fashion-mnist",
             "the four IDX files, gzipped or plain"},
            {"epochs", "N", "10", "in all, with any before a resume"},
            {"steps", "N", "0", "if not 0, the batches to take in place of whole epochs"},
            {"log-every", "N", "0",
             "if not 0, the batches between rows of the history within an epoch"}},
           {"newton", "gauss_newton", "sr", "mma", "sqp"})},
      example::train);
}

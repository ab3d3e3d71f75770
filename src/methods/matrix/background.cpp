#include "methods/matrix/background.hpp"

#include <cstring>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace talweg::detail {
namespace {

std::int64_t slots_of(const BlockForm& form) {
  return form.factors.empty() ? 0 : length(form.factors.front().pending);
}

/// One factor's arrays within a job's copy: the statistics, the root and the basis.
struct CopiedFactor {
  void* arrays[3];
  std::int64_t side, bytes;
};

template <class Visit>
std::int64_t walk_copy(const BlockForm& form, void* copy, const Visit& visit) {
  std::int64_t used = 0;
  for (std::size_t k = 0; k < form.factors.size(); ++k) {
    const BlockForm::Factor& factor = form.factors[k];
    const std::int64_t side = form.arrays[factor.statistics].rows;
    CopiedFactor copied{{}, side, side * side * size_of(form.type)};
    const int indexes[3] = {factor.statistics, factor.current.root, factor.current.basis};
    for (int i = 0; i < 3; ++i) {
      if (indexes[i] == BlockForm::none) continue;
      if (copy != nullptr) copied.arrays[i] = static_cast<std::byte*>(copy) + used;
      used += Needs::of(copied.bytes, 1);
    }
    visit(k, factor, copied);
  }
  return used;
}

void* address(const Block& block, int array) {
  return advance(block.state.get(), block.form->type, block.form->arrays[array].offset);
}

}  // namespace

std::int64_t Background::copy_bytes(const BlockForm& form) {
  return slots_of(form) * walk_copy(form, nullptr, [](auto&&...) {});
}

Background::Background(const Executor& executor, bool portable,
                       const std::vector<const Block*>& blocks)
    : executor_(executor) {
  std::vector<Needs> needs;
  for (const Block* block : blocks) {
    const BlockForm& form = *block->form;
    first_job_.push_back(length(jobs_));
    for (int slot = 0; slot < slots_of(form); ++slot) {
      jobs_.push_back({block, slot, allocate_on_host(copy_bytes(form) / slots_of(form)),
                       std::vector<Outcome>(form.factors.size())});
      needs.push_back(form.job.needs);
    }
  }
  if (jobs_.empty()) return;
  worker_.emplace(executor, Worker::Mode::one_thread, portable, "talweg::background", needs);
  thread_ = std::thread([this] { work(); });
}

Background::~Background() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Background::refuse_in_forked_child() const {
  if (!thread_.joinable() || ::getpid() == process_) return;
  fail(ErrorCode::unavailable, "a forked child lacks the thread that precondition_delay needs; ",
       "make a new optimizer there, and load a checkpoint");
}

void Background::start(std::int64_t block, int slot, const RootRequest& request) {
  Job& job = jobs_[first_job_[block] + slot];
  walk_copy(*job.block->form, job.copy.get(),
            [&](std::size_t, const BlockForm::Factor& factor, const CopiedFactor& copied) {
              executor_.download(copied.arrays[0], address(*job.block, factor.statistics),
                                 copied.bytes);
              if (copied.arrays[2] != nullptr)
                executor_.download(copied.arrays[2], address(*job.block, factor.current.basis),
                                   copied.bytes);
              // A root that fails is never used, but checkpoints save it, so it needs defined
              // contents.
              if (copied.arrays[1] != nullptr) std::memset(copied.arrays[1], 0, copied.bytes);
            });
  job.request = request;
  job.on_its_way = true;
  {
    const std::lock_guard lock(mutex_);
    job.done = false;
    job.next = nullptr;
    (head_ == nullptr ? head_ : tail_->next) = &job;
    tail_ = &job;
  }
  changed_.notify_all();
}

void Background::deliver(std::int64_t block, int slot) { deliver(jobs_[first_job_[block] + slot]); }

void Background::deliver_all() {
  refuse_in_forked_child();
  for (Job& job : jobs_) deliver(job);
}

void Background::deliver(Job& job) {
  if (!std::exchange(job.on_its_way, false)) return;
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return job.done; });
  }
  const Block& block = *job.block;
  walk_copy(*block.form, job.copy.get(),
            [&](std::size_t k, const BlockForm::Factor& factor, const CopiedFactor& copied) {
              const BlockForm::Result& pending = factor.pending[job.slot];
              if (copied.arrays[1] != nullptr)
                executor_.upload(address(block, pending.root), copied.arrays[1], copied.bytes);
              if (copied.arrays[2] != nullptr)
                executor_.upload(address(block, pending.basis), copied.arrays[2], copied.bytes);
              with_real_type(block.form->type, [&](auto code) {
                code = static_cast<int>(job.outcomes[k]);
                executor_.upload(address(block, pending.outcome), &code, sizeof code);
              });
            });
}

void Background::work() {
#ifdef _OPENMP
  // Affects only this thread, and keeps the BLAS from starting a second team of threads.
  omp_set_num_threads(1);
#endif
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return ending_ || head_ != nullptr; });
    if (ending_) return;
    Job& job = *std::exchange(head_, head_->next);
    lock.unlock();
    try {
      compute(job);
    } catch (...) {
      std::fill(job.outcomes.begin(), job.outcomes.end(), Outcome::failed);
    }
    lock.lock();
    job.done = true;
    changed_.notify_all();
  }
}

void Background::compute(Job& job) {
  with_real_type(job.block->form->type, [&](auto zero) {
    using T = decltype(zero);
    walk_copy(
        *job.block->form, job.copy.get(),
        [&](std::size_t k, const BlockForm::Factor&, const CopiedFactor& copied) {
          const auto matrix = [&](int i) {
            return Matrices<T>{{1, copied.side, copied.side}, static_cast<T*>(copied.arrays[i])};
          };
          refresh<T>(*worker_, {matrix(0), matrix(1), matrix(2)}, job.request, &job.outcomes[k]);
        });
  });
}

}  // namespace talweg::detail

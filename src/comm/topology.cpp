#include "comm/topology.hpp"

#include "comm/agreement.hpp"

namespace talweg::detail {

Topology::Topology(const Communicator& communicator, const Communicator& ensemble)
    : all_(make_comm(communicator)), all_for_gradients_(all_->split(0)) {
  collectively(*all_, [&] {
    partners_ = ensemble.alone() ? std::vector{all_->rank()} : ranks_within(ensemble, communicator);
    std::sort(partners_.begin(), partners_.end());
    if (partners_.front() < 0) {
      fail(ErrorCode::invalid_argument,
           "the ensemble has ranks that the optimizer's communicator lacks; pass the communicator "
           "of all shots and subdomains, and the ensemble of those that own this subdomain");
    }
  });
  const std::int64_t shots = length(partners_);
  const std::int64_t most = all_->all_reduced(shots, Reduce::max);
  ensemble_ = most > 1 ? all_->split(partners_.front()) : make_single_comm();
  collectively(*all_, [&] {
    if (shots == most && ensemble_->size() == most) return;
    fail(ErrorCode::ranks_disagree, "this rank's ensemble has ",
         std::min<std::int64_t>(shots, ensemble_->size()), " ranks, and another's has ", most,
         "; they must be equally large, and not overlap");
  });
  ensemble_for_gradients_ = ensemble_->split(0);
  if (shots > 1) domain_ = all_->split(ensemble_->rank());
}

bool Topology::is_partner(int rank) const {
  return std::binary_search(partners_.begin(), partners_.end(), rank);
}

}  // namespace talweg::detail

#pragma once

#include "methods/method.hpp"

namespace talweg::detail {

/// For the one Batch that has the parameters of every layer.
std::unique_ptr<Updater> make_kfac_updater(const Executor& executor, const Batch& batch);

}  // namespace talweg::detail

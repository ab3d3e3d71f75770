#pragma once

// The whole C++ API.

#include <talweg/adapter.hpp>
#include <talweg/checkpoints.hpp>
#include <talweg/functional.hpp>
#include <talweg/gather.hpp>
#include <talweg/network.hpp>
#include <talweg/optimizer.hpp>
#include <talweg/random.hpp>
#include <talweg/version.hpp>

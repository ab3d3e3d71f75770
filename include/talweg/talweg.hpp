#pragma once

// The whole C++ API.

#include <talweg/functional.hpp>
#include <talweg/optimizer.hpp>

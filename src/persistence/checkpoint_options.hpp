#pragma once

#include "core/option_struct.hpp"

namespace talweg::detail {

/// The options of talweg::Checkpoints.
struct CheckpointOptions : OptionStruct {
  enum class Signals { none, usr1, term, both };

  using OptionStruct::OptionStruct;
  std::int64_t every = declare(Option::integer("every", 0, non_negative,
                                               "Save at each multiple of this step; 0 turns it off")
                                   .setup());
  double every_seconds = declare(Option::real("every_seconds", 0, non_negative,
                                              "Save this long after the last save; 0 turns it off")
                                     .setup());
  std::int64_t keep = declare(
      Option::integer("keep", 2, non_negative, "How many of the newest to keep; 0 keeps all")
          .setup());
  Signals signals = declare(Option::choice("signals", {"none", "usr1", "term", "both"},
                                           "Save and stop on SIGUSR1, SIGTERM or either")
                                .setup());
  double deadline_seconds = declare(
      Option::real(
          "deadline_seconds", 0, non_negative,
          "Save and stop before this much time has passed since construction; 0 turns it off")
          .setup());
};

}  // namespace talweg::detail

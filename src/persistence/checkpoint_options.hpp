#pragma once

#include "core/option_struct.hpp"

namespace talweg::detail {

/// The options of talweg::Checkpoints.
struct CheckpointOptions : OptionStruct {
  enum class Signals { none, usr1, term, both, usr2, interrupt, all };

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
  Signals signals =
      declare(Option::choice("signals", {"none", "usr1", "term", "both", "usr2", "int", "all"},
                             "Save and stop on SIGUSR1, on SIGTERM, on both of those, on SIGUSR2, "
                             "on SIGINT, or on all four")
                  .setup());
  double deadline_seconds =
      declare(Option::real("deadline_seconds", automatic, non_negative,
                           "Save and stop before this much time has passed since construction; 0 "
                           "turns it off. `auto` is the end of a Slurm job, if there is one")
                  .setup());
  bool read_back = declare(
      Option::flag(
          "read_back", true,
          "Verify a new file's arrays, and not only its metadata, before an old file is removed")
          .setup());
};

}  // namespace talweg::detail

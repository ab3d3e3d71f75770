#pragma once

#include <mpi.h>

#include <array>

#include "core/errors.hpp"

namespace talweg::detail {

inline void check(int code, std::string_view call, ErrorCode kind = ErrorCode::communication) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int text_length = 0;
  MPI_Error_string(code, text.data(), &text_length);
  fail(kind, call, " failed: ", text.data(), kind == ErrorCode::communication ? call_abort : "");
}

inline bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

inline void require_mpi() {
  if (!mpi_is_running()) {
    fail(ErrorCode::unavailable,
         "MPI is not running; call MPI_Init first, or leave the communicator out");
  }
}

}  // namespace talweg::detail

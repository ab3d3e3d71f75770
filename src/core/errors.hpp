#pragma once

#include <string_view>

#include <talweg/error.hpp>

#include "core/text.hpp"

namespace talweg::detail {

inline constexpr std::string_view error_prefix = "talweg: ";

/// Ends the message of every error with the code `communication`.
inline constexpr std::string_view call_abort =
    ". Other ranks may be waiting for this one, so call MPI_Abort.";

template <class... Parts>
Error make_error(ErrorCode code, const Parts&... parts) {
  return Error(code, concat(error_prefix, parts...));
}

/// Throws an Error whose message is `error_prefix` followed by the text of each part.
template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... parts) {
  throw make_error(code, parts...);
}

/// An error's text without the prefix, to build a longer message from.
std::string_view reason(const Error& error);

/// Converts the exception being handled, whatever its type, to an Error. Call it only inside a
/// catch block.
Error current_error();

/// Runs `work`. If that throws an Error, rethrows it with the text from `context()` before the
/// reason.
template <class Work, class Context>
decltype(auto) with_context(Work&& work, Context&& context) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), context(), ": ", reason(error));
  }
}

}  // namespace talweg::detail

#include "core/errors.hpp"

#include <new>

namespace talweg::detail {

std::string_view reason(const Error& error) {
  std::string_view text = error.what();
  if (text.substr(0, error_prefix.size()) == error_prefix) text.remove_prefix(error_prefix.size());
  return text;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return make_error(ErrorCode::out_of_memory, "out of host memory");
  } catch (const std::exception& error) {
    return make_error(ErrorCode::internal, error.what());
  } catch (...) {
    return make_error(ErrorCode::internal, "an exception of unknown type");
  }
}

}  // namespace talweg::detail

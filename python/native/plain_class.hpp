#pragma once

#include "conversions.hpp"

namespace talweg::python {

/// A class of read-only fields, which `pickle` and `copy` take by their names.
template <class Type>
class PlainClass : public nb::class_<Type> {
 public:
  PlainClass(nb::module_& module, const char* name, const char* doc)
      : nb::class_<Type>(module, name, doc) {
    this->def("__getstate__", [setters = setters_](const nb::pointer_and_handle<Type>& self) {
      State state;
      for (const auto& named : *setters)
        state[named.first] = nb::borrow<nb::any>(self.h.attr(named.first.c_str()));
      return state;
    });
    this->def("__setstate__", [setters = setters_](Type* self, const State& state) {
      Type value{};
      for (const auto& [field, content] : state) {
        if (setters->count(field) > 0) setters->at(field)(value, content);
      }
      new (self) Type(std::move(value));
    });
  }

  template <class Value, class... Doc>
  PlainClass& field(const char* name, Value Type::*member, const Doc&... doc) {
    (*setters_)[name] = [member](Type& self, nb::handle value) {
      self.*member = nb::cast<Value>(value);
    };
    this->def_ro(name, member, doc...);
    return *this;
  }

  /// A field that has another form in Python.
  template <class Get, class Set>
  PlainClass& converted(const char* name, const Get& get, const Set& set, const char* doc) {
    (*setters_)[name] = set;
    this->def_prop_ro(name, get, doc);
    return *this;
  }

 private:
  using State = std::map<std::string, nb::any>;
  using Setters = std::map<std::string, std::function<void(Type&, nb::handle)>>;

  std::shared_ptr<Setters> setters_ = std::make_shared<Setters>();
};

}  // namespace talweg::python

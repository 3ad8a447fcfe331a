// The engine's objects together with the memory that they point into.
#pragma once

#include "binding.hpp"
#include "pmlt/engine.hpp"

namespace pmlt::binding {

struct OwnedModel {
  py::bytes file;
  Model model;

  explicit OwnedModel(py::bytes bytes) : file(std::move(bytes)) { check(model.open(view(file))); }

  // For the calling thread alone.
  Engine engine() const {
    Engine engine;
    check(engine.open(model, workspace(model.workspace_bytes())));
    return engine;
  }
};

struct OwnedFace {
  std::vector<uint8_t> storage;
  Face face;
  std::vector<uint8_t> crop;

  explicit OwnedFace(size_t template_bytes)
      : storage(template_bytes), face({storage.data(), storage.size()}) {}
  OwnedFace(const OwnedFace&) = delete;
  OwnedFace& operator=(const OwnedFace&) = delete;
};

}  // namespace pmlt::binding

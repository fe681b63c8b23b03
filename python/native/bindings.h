// The module voxwarp._core, which only the package calls. python/voxwarp/_core.pyi declares it.
#pragma once

#include <nanobind/nanobind.h>

#include <filesystem>
#include <string>

#include "voxwarp/image.h"

namespace voxwarp::python {

namespace nb = nanobind;

/// An image in memory, or with a `path` one that is still to be read.
struct Volume {
  std::string name;
  Image image;
  std::filesystem::path path;
};

void bind_transforms(nb::module_& module);
void bind_registration(nb::module_& module);
void bind_training(nb::module_& module);
void bind_samples(nb::module_& module);
void bind_operators(nb::module_& module);

/// File names in a message need not be UTF-8.
inline nb::str to_python_text(const std::string& text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

}  // namespace voxwarp::python

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include "core/parallel/shared_library.h"
#include "python/native/bindings.h"
#include "workflow/console/console.h"
#include "workflow/host.h"

namespace voxwarp::python {
namespace {

void raise_as(const char* name, const std::exception& error) {
  PyErr_SetObject(nb::module_::import_("voxwarp._errors").attr(name).ptr(),
                  to_python_text(error.what()).ptr());
}

void translate(const std::exception_ptr& thrown, void*) try {
  std::rethrow_exception(thrown);
} catch (const InputError& error) {
  raise_as("InputError", error);
} catch (const RunError& error) {
  raise_as("RunError", error);
} catch (const std::filesystem::filesystem_error& error) {
  raise_as("RunError", error);
}

void bind(nb::module_& module) {
  // PyTorch's registry holds operators until after the interpreter has ended.
  nb::set_leak_warnings(false);
  host().version = version_text();
  hold_lines();
  log_to_console();
  nb::register_exception_translator(translate);
  module.attr("version") = VOXWARP_VERSION;
  module.def("locate", [](const std::filesystem::path& package,
                          const std::vector<std::filesystem::path>& libraries) {
    host().prefix = package;
    host_library_folders() = libraries;
  });
  bind_transforms(module);
  bind_registration(module);
  bind_training(module);
  bind_samples(module);
  bind_operators(module);
}

}  // namespace
}  // namespace voxwarp::python

NB_MODULE(_core, module) { voxwarp::python::bind(module); }

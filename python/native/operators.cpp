// voxwarp.torch hands over addresses and strides, so nothing here depends on PyTorch's version.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <map>
#include <mutex>

#include "core/cpu/cpu_device.h"
#include "core/cuda/gpu.h"
#include "engine/config/yaml.h"
#include "models/losses/loss.h"
#include "models/operators.h"
#include "python/native/bindings.h"

namespace voxwarp::python {
namespace {

struct Place {
  /// Without one, the CPU.
  std::optional<int> card;
  std::uintptr_t stream;
  int threads;
};

/// A device for each stream, since a pool hands a block on as soon as its work is queued.
struct Streams {
  std::mutex mutex;
  std::map<std::pair<int, std::uintptr_t>, std::unique_ptr<Device>> devices;

  /// It is never destroyed, as CUDA may have gone by then.
  static Streams& all() {
    static auto* const streams = new Streams;
    return *streams;
  }
};

/// On the CPU, a fresh device gives its scratch memory back at once.
template <class Work>
void compute_on(const Place& place, const Work& work) {
  const nb::gil_scoped_release unlocked;
  if (!place.card) return work(*open_cpu({.threads = place.threads}));
  const std::lock_guard lock(Streams::all().mutex);
  std::unique_ptr<Device>& device = Streams::all().devices[{*place.card, place.stream}];
  if (!device)
    device = gpu::open_on_stream(gpu::visible_cards().at(*place.card),
                                 std::bit_cast<void*>(place.stream));
  device->make_current();
  work(*device);
}

template <class Loss>
Operator loss_in(const std::string& json) {
  return from_config<Loss>(parse_yaml(json, "the call"));
}

}  // namespace

void bind_operators(nb::module_& module) {
  struct Chosen {
    Operator op;
  };
  nb::class_<Chosen>(module, "Operator")
      .def_static(
          "warp",
          [](bool has_zeros_outside) {
            return Chosen{operators::Warp{has_zeros_outside ? Outside::zero : Outside::border}};
          })
      .def_static("integrate",
                  [](int squarings) { return Chosen{operators::Integrate{squarings}}; })
      .def_static("compose", [] { return Chosen{operators::Compose{}}; })
      .def_static("dice",
                  [](int classes, bool squared) {
                    return Chosen{operators::LabelMapDice{classes, squared}};
                  })
      .def_static("image_loss",
                  [](const std::string& json) { return Chosen{loss_in<ImageLoss>(json)}; })
      .def_static("regulariser",
                  [](const std::string& json) { return Chosen{loss_in<Regularization>(json)}; })
      .def("evaluate",
           [](const Chosen& own, const Place& place, const std::vector<ForeignArray>& arguments,
              const ForeignArray& result) {
             compute_on(place, [&](Device& device) {
               evaluate({own.op, arguments}, result, device);
             });
           })
      .def("differentiate",
           [](const Chosen& own, const Place& place, const std::vector<ForeignArray>& arguments,
              int argument, const ForeignArray& result_gradient, const ForeignArray& gradient) {
             compute_on(place, [&](Device& device) {
               differentiate({own.op, arguments}, argument, result_gradient, gradient, device);
             });
           });
  nb::class_<Place>(module, "Place").def(nb::init<std::optional<int>, std::uintptr_t, int>());
  nb::class_<ForeignArray>(module, "Array")
      .def_static("at", [](std::uintptr_t address, const std::array<int, 5>& sizes,
                           const std::array<Index, 5>& strides) {
        return ForeignArray{std::bit_cast<float*>(address), sizes, strides};
      });
  module.def(
      "empty_cache",
      [] {
        const std::lock_guard lock(Streams::all().mutex);
        if (Streams::all().devices.empty()) return;
        // Each device makes its own card current to free its memory.
        const gpu::CurrentCardGuard guard;
        Streams::all().devices.clear();
      },
      nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace voxwarp::python

#include "core/cpu/cpu_convolver.h"

#include <map>

#include "core/cpu/convolution/method.h"
#include "core/cpu/cpu_device.h"

namespace voxwarp::cpu {
namespace {

/// Hands each problem to the method that its shape calls for.
class ChoosingConvolver final : public Convolver {
 public:
  explicit ChoosingConvolver(bool tuned) : tuned_(tuned) {}

  void forward(const ConvolutionProblem& problem, const Tensor& input, const Tensor& weights,
               const Tensor& output) override {
    chosen_for(problem).forward(problem, input, weights, output);
  }
  void data_gradient(const ConvolutionProblem& problem, const Tensor& output_gradient,
                     const Tensor& weights, const Tensor& input_gradient) override {
    chosen_for(problem).data_gradient(problem, output_gradient, weights, input_gradient);
  }
  void weight_gradient(const ConvolutionProblem& problem, const Tensor& input,
                       const Tensor& output_gradient, const Tensor& weights_gradient) override {
    chosen_for(problem).weight_gradient(problem, input, output_gradient, weights_gradient);
  }

 private:
  Convolver& chosen_for(const ConvolutionProblem& problem) {
    const ConvolutionMethod method = tuned_ ? choose_method(problem) : plain_method(problem);
    std::unique_ptr<Convolver>& convolver = convolvers_[method];
    if (!convolver) convolver = make_convolver(method);
    return *convolver;
  }

  bool tuned_;
  std::map<ConvolutionMethod, std::unique_ptr<Convolver>> convolvers_;
};

}  // namespace

std::unique_ptr<Convolver> make_convolver(Device& device) {
  return std::make_unique<ChoosingConvolver>(runs_tuned_cpu_kernels(device));
}

}  // namespace voxwarp::cpu

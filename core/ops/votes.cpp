#include "core/ops/votes.h"

#include <stdexcept>
#include "core/launch.h"
#include "core/ops/votes_kernel.h"
#include "core/profile.h"

namespace voxwarp {

using kernels::Ballot;
static_assert(sizeof(Ballot) == Ballot::kWords * sizeof(float));

Tensor shifted_squares(const Tensor& fixed, const Tensor& moving, Extent shift) {
  const OpScope op("votes");
  Tensor out = fixed.like(fixed.shape().with_channels(1));
  launch(out.device(), out.shape(),
         kernels::ShiftedSquares{
             fixed.data(), moving.data(), fixed.channels(), {out.extent(), shift}, out.data()});
  return out;
}

Votes::Votes(Device& device, Extent extent)
    : ballots_(Tensor::zeros(device, {1, extent, Ballot::kWords})) {}

void Votes::cast(const Tensor& classes, const Tensor& unlikeness,
                 const std::vector<Candidate>& candidates) {
  const OpScope op("votes");
  kernels::CastVotes kernel{.classes = classes.data(),
                            .unlikeness = unlikeness.data(),
                            .extent = classes.extent(),
                            .ballots = static_cast<Ballot*>(ballots_.raw())};
  if (std::ssize(candidates) > kernels::CastVotes::kMostShifts)
    throw std::logic_error("a voter has too many candidates");
  for (const auto& [shift, distances] : candidates) {
    for (int axis = 0; axis < 3; ++axis) kernel.shifts[kernel.count][axis] = shift[axis];
    kernel.distances[kernel.count++] = distances.data();
  }
  launch(classes.device(), classes.shape(), kernel);
}

Tensor Votes::count() const {
  const OpScope op("votes");
  Tensor out = ballots_.like(ballots_.shape().with_channels(2));
  launch(out.device(), out.shape().with_channels(1),
         kernels::CountVotes{static_cast<const Ballot*>(ballots_.raw()),

                             out.data()});
  return out;
}

}  // namespace voxwarp

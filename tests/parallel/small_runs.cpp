#include "tests/parallel/small_runs.h"

#include <cmath>
#include <cstdlib>
#include <limits>

#include "core/cuda/gpu.h"
#include "engine/checkpoint/checkpoint.h"

namespace voxwarp::test {

constexpr int kSimulatedGpus = 3;

Where on_cpu(int replicas, int processes) {
  return {{"--replicas", std::to_string(replicas)}, false, processes};
}

Where on_gpus(const std::string& list, int processes) { return {{"--gpu", list}, true, processes}; }

bool gpus_are_simulated() {
  const char* device = std::getenv("VOXWARP_TEST_DEVICE");
  return device == nullptr || device != std::string_view("gpu");
}

int gpu_count() {
  if (!gpus_are_simulated()) return static_cast<int>(gpu::visible_cards().size());
  return exists(program_folder() / "voxwarp-simulated") ? kSimulatedGpus : 0;
}

bool has_mpi() {
  return exists(program_folder() / "../lib/libvoxwarp_mpi.so") &&
         run({"sh", "-c", "command -v mpirun"}).status == 0;
}

SmallRuns::SmallRuns()
    : options{folder.path(),
              {{"VOXWARP_SIMULATED_GPUS", std::to_string(kSimulatedGpus)},
               {"VOXWARP_SIMULATED_MEMORY_MB", "512"},
               // What a killed process leaves goes with the folder.
               {"TMPDIR", folder.path()},
               // Open MPI in a container, on this machine alone and on however few cores.
               {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
               {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
               {"OMPI_MCA_btl", "^tcp,openib,ofi,uct"},
               {"OMPI_MCA_pml", "ob1"},
               {"OMPI_MCA_oob_tcp_if_include", "lo"},
               {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
               {"OMPI_MCA_hwloc_base_binding_policy", "none"}}} {}

Arguments SmallRuns::command(const Where& where, const Arguments& arguments) const {
  const char* program = where.uses_gpus && gpus_are_simulated() ? "voxwarp-simulated" : "voxwarp";
  Arguments own = Arguments{program_folder() / program} + arguments + where.flags;
  if (where.processes == 1) return own;
  const std::string note_id =
      R"(echo $$ > "$0/pid-${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" && exec "$@")";
  return Arguments{"mpirun", "-n",         std::to_string(where.processes), "sh", "-c",
                   note_id,  folder.path()} +
         own;
}

Arguments SmallRuns::training(const std::string& name, const Where& where,
                              const Arguments& changes) const {
  return command(where, Arguments{"train", "--config", "unpaired_labeled_ddf.yaml", "--exp_name",
                                  name, "--resume", "--set", "dataset.image_shape=[14, 12, 10]",
                                  "train.backbone.extract_levels=[0, 1, 2]", "train.epochs=1"} +
                            changes);
}

ProcessResult SmallRuns::train(const std::string& name, const Where& where,
                               const Arguments& changes) const {
  ProcessResult result = run(training(name, where, changes), options);
  EXPECT_TRUE(exits_with(result, 0));
  return result;
}

std::vector<float> SmallRuns::weights(const std::string& name) const {
  const FoundCheckpoint newest = open_checkpoint(folder / "logs" / name, Prefer::newest);
  std::vector<float> all;
  for (const auto& entry : newest.content.model) {
    all.insert(all.end(), entry.second.values.begin(), entry.second.values.end());
  }
  return all;
}

Table SmallRuns::metrics(const std::string& name) const {
  return read_table(folder / "logs" / name / "metrics.csv");
}

double largest_difference(const std::vector<float>& a, const std::vector<float>& b) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (a.empty() || a.size() != b.size()) return kInfinity;
  double largest = 0;
  for (std::size_t at = 0; at < a.size(); ++at) {
    if (std::isnan(a[at] - b[at])) return kInfinity;
    largest = std::max<double>(largest, std::abs(a[at] - b[at]));
  }
  return largest;
}

}  // namespace voxwarp::test

// scripts/train.sbatch, with stand-ins for srun and scontrol.
#include <csignal>

#include "tests/parallel/small_runs.h"

namespace voxwarp::test {
namespace {

class SlurmExample : public SmallRuns {
 protected:
  SlurmExample() {
    write_program("srun", "while [ \"${1#--}\" != \"$1\" ]; do shift; done; exec \"$@\"");
    write_program("scontrol", "echo \"$@\" > scontrol.txt");
    options.environment.insert({{"PATH", folder.path().string() + ":/usr/bin:/bin"},
                                {"VOXWARP", program_folder() / "voxwarp"},
                                {"SLURM_JOB_ID", "42"},
                                {"SLURM_CPUS_PER_TASK", "1"}});
  }

  Arguments batch_job(const Arguments& changes) const {
    Arguments arguments = training("run", on_cpu(1), changes);
    std::erase(arguments, "--resume");
    return Arguments{"bash", source_folder() / "scripts/train.sbatch"} +
           Arguments(arguments.begin() + 2, arguments.end());
  }

 private:
  void write_program(const char* name, const std::string& text) const {
    write_file(folder / name, "#!/bin/sh\n" + text + "\n");
    permissions(folder / name, std::filesystem::perms::owner_all);
  }
};

TEST_F(SlurmExample, ForwardsTheWarningAndRequeues) {
  Process job(batch_job({"train.epochs=1000"}), options);
  ASSERT_TRUE(job.wait_until([&] { return job.err().find("replica 0") != std::string::npos; }));
  job.send(SIGUSR1);
  EXPECT_TRUE(exits_with(job.wait(), 0, {"stopped by signal"}));
  EXPECT_EQ(read_file(folder / "scontrol.txt"), "requeue 42\n");
  EXPECT_TRUE(exists(folder / "logs/run/save/latest.safetensors"));
}

TEST_F(SlurmExample, AShellWithTheVariablesOfATaskIsNoMpiJob) {
  options.environment.insert({{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}});
  EXPECT_TRUE(exits_with(run(training("run", on_cpu(1), {}), options), 0, {"finished"}));
}

TEST_F(SlurmExample, DoesNotRequeueARunThatFinishedOrFailed) {
  EXPECT_TRUE(exits_with(run(batch_job({}), options), 0, {"finished"}));
  EXPECT_TRUE(exits_with(run(batch_job({"train.epoch=2"}), options), 2, {"unknown key"}));
  EXPECT_FALSE(exists(folder / "scontrol.txt"));
}

}  // namespace
}  // namespace voxwarp::test

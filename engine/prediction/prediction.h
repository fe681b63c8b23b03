#pragma once

#include <future>
#include <map>

#include "core/parallel/job.h"
#include "data/io/atomic_file.h"
#include "engine/optimisation/register_options.h"
#include "engine/prediction/plan.h"

namespace voxwarp {

/// Registers a pair, from its initial transform if it has one.
using Registrar = std::function<Registration(const Pair&, const std::optional<Transform>& initial)>;

Registrar registrar_of(Pipeline pipeline, Device& device);

struct RegistrationMethod {
  /// For the report, such as "ddf network, backbone local".
  std::string description;
  /// Differs whenever the results could: --resume refuses to mix two of them.
  std::string identity;
  /// Called on each replica's thread. The registrar is destroyed before the device.
  std::function<Registrar(Device&)> make_registrar;
};

/// `voxwarp register`.
RegistrationMethod optimisation_method(const RegisterOptions& options, bool has_start = false);

/// `voxwarp score`: each pair's initial transform is the result.
RegistrationMethod given_transforms();

/// A row of stages.csv.
struct StageRecord {
  std::string name;
  bool was_kept = true;
  std::string image_loss;
  Metrics figures;
};

/// What is kept of a pair in its folder, for --resume and the process that writes the tables.
struct PairRecord {
  std::string id;
  /// Digests of the registration method, and of the pair's files and the outputs asked for.
  std::string method_digest;
  std::string request_digest;
  /// See PredictionPlan.
  std::string build;
  /// The digest of each file that was written, by its path from the pair's folder.
  std::map<std::string, std::string> files;
  Scores scores;
  /// Rows that an observer measured for tables of its own.
  std::vector<Metrics> observed;
  std::vector<StageRecord> stages;
};

/// What one pair leaves on disk. None of it appears unless all of it does.
struct PairOutput {
  /// Without one, only the record is wanted.
  std::filesystem::path folder;
  PairRecord record;
  StagedFiles files;

  /// Where to write a file of the pair's own folder.
  std::filesystem::path add(std::string_view name) { return files.stage(folder / name); }
};

struct PredictionOutcome {
  /// The pairs that are complete, whichever call did them, and the record of each.
  std::vector<const PairTask*> tasks;
  std::vector<PairRecord> records;
  std::vector<std::string> failed_ids;
  /// Pairs failed and none was done anew, so the earlier tables were left as they were.
  bool kept_tables = false;
};

/// Follows a prediction, and may add files to it: a progress bar, a report, another tool's tables.
class PredictionObserver {
 public:
  virtual ~PredictionObserver() = default;

  /// What it writes for a pair and for all of them, which is guarded and replaced with the rest.
  virtual Paths pair_files(const PairTask& /*task*/) const { return {}; }
  virtual Paths summary_files() const { return {}; }

  // On the thread of the replica that has the pair.
  virtual void on_pair(const PairTask& /*task*/, const Pair& /*pair*/,
                       const Registration& /*registration*/, Device& /*device*/,
                       PairOutput& /*output*/) const {}
  /// The transform as its file holds it.
  virtual void on_saved(const Transform& /*saved*/) const {}
  virtual void on_failure(const PairTask& /*task*/, const std::string& /*cause*/) const {}

  // Only in the process that writes.
  /// First for the pairs that were complete already.
  virtual void on_progress(std::size_t /*pairs_done*/) {}
  /// Unless the earlier tables are kept.
  virtual void on_summary(const PredictionOutcome& /*outcome*/) {}
};

using PredictionObservers = std::vector<PredictionObserver*>;

/// transform.as_field(grid), rounded as it is saved.
Image field_to_save(const Transform& transform, const Grid& grid, Device* device = nullptr);

/// One pair's way from files to files: it is read, registered, shown to the observers, warped and
/// scored, and all is written to `output`.
void predict_pair(const PredictionPlan& plan, const PairTask& task, const Registrar& registrar,
                  const PredictionObservers& observers, Device& device, PairOutput& output,
                  std::future<Pair> being_read = {});

Pair read_pair(const PairFiles& files, PointSpace point_space);

/// Does one task. A pair's files may be being read already.
using Worker = std::function<void(const PairTask&, PairOutput&, std::future<Pair> being_read)>;

/// Spreads the plan's tasks over the job's replicas, each with a worker of its own, and then has
/// the observers sum up. Several processes must see the same folder, which the one that writes has
/// locked; the others get an empty outcome. A task that fails is reported to the observers, and the
/// rest go on. For `identity`, see RegistrationMethod.
PredictionOutcome run_tasks(const PredictionPlan& plan, std::string_view identity,
                            const std::function<Worker(Device&)>& make_worker, Job& job,
                            const PredictionObservers& observers);

/// run_tasks() with predict_pair(), and then metrics.csv and stages.csv.
PredictionOutcome run_prediction(const PredictionPlan& plan, const RegistrationMethod& method,
                                 Job& job, PredictionObservers observers);

}  // namespace voxwarp

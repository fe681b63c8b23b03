#include "app/common_flags.h"
#include "app/program.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/input_set.h"
#include "data/io/paths.h"
#include "deepreg/checkpoint.h"
#include "export/onnx_model.h"

namespace voxwarp {

int run_export(Flags& flags) {
  std::filesystem::path checkpoint_path;
  std::filesystem::path out;
  flags.require("--ckpt_path,-k", checkpoint_path,
                "a checkpoint or a run's folder, also DeepReg's");
  flags.require("--out,-o", out, "the .onnx file to write");
  flags.parse("voxwarp export --ckpt_path logs/first --out model.onnx");
  if (to_lower_case(out.extension().string()) != ".onnx")
    throw InputError("--out {}: expected a name that ends in .onnx", out.string());
  const FoundCheckpoint checkpoint = open_any_checkpoint(checkpoint_path, Prefer::best);
  InputSet({checkpoint.path}).refuse_to_replace(out);
  make_output_folder(out.parent_path());
  write_onnx(out, checkpoint, host().build());
  log_info("wrote {}, from {}", out.string(), checkpoint.path.string());
  log_info(
      "it is the network alone, as in predict --refine 0; its metadata says how to prepare scans");
  return kExitDone;
}

}  // namespace voxwarp

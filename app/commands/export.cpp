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
  flags.require("--out,-o", out,
                "the file to write: .safetensors for voxwarp, or .onnx for other programs");
  flags.parse(
      "voxwarp export --ckpt_path logs/first --out model.safetensors\nvoxwarp export --ckpt_path "
      "logs/first --out model.onnx");
  const std::string extension = to_lower_case(out.extension().string());
  if (extension != ".onnx" && extension != ".safetensors")
    throw InputError("--out {}: expected a name that ends in .safetensors or .onnx", out.string());
  const FoundCheckpoint checkpoint = open_any_checkpoint(checkpoint_path, Prefer::best);
  InputSet({checkpoint.path}).refuse_to_replace(out);
  make_output_folder(out.parent_path());
  if (extension == ".onnx") {
    write_onnx(out, checkpoint, host().build());
    log_info(
        "the ONNX file holds only the network, as predict --refine 0 uses it; its metadata says "
        "how to prepare scans");
  } else {
    write_checkpoint(out, exported(checkpoint.content));
    if (checkpoint.content.template_image)
      log_info(
          "the model contains a coarse mean image of the training scans, which predict aligns new "
          "scans to");
  }
  log_info("wrote {}, from {}", out.string(), checkpoint.path.string());
  return kExitDone;
}

}  // namespace voxwarp

#include "workflow/values.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/paths.h"

namespace voxwarp {

namespace fs = std::filesystem;

std::size_t position_among(std::string_view flag, std::string_view value,
                           const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end())
    throw InputError("{} is \"{}\"\n  expected one of {}", flag, value, join_names(choices));
  return found - choices.begin();
}

std::vector<int> gpus_in(std::string_view list) {
  std::vector<int> gpus;
  for (const std::string& entry : split_at_commas(list)) {
    const int index = to_number<int>(entry).value_or(-1);
    if (index < 0) {
      throw InputError(
          "--gpu {}: \"{}\" is not the number of a GPU\n"
          "  give numbers from 0 with commas, such as --gpu 0,1, or --gpu \"\" for the CPU",
          list, entry);
    }
    gpus.push_back(index);
  }
  return gpus;
}

std::optional<Convention> convention_in(std::string_view flag,
                                        const std::optional<std::string>& value) {
  if (!value) return std::nullopt;
  return static_cast<Convention>(position_among(flag, to_lower_case(*value), kConventionNames));
}

Convention convention_for(const fs::path& out, std::optional<Convention> asked) {
  return asked.value_or(to_lower_case(out.extension().string()) == ".lta" ? Convention::lta
                                                                          : Convention::itk);
}

Interpolation interpolation_in(const std::string& value) {
  return static_cast<Interpolation>(position_among("--interpolation", to_lower_case(value),
                                                   {"linear", "nearest", "cubic", "label"}));
}

SavedVolumes read_saved_volumes(const std::string& list, SavedVolumes usual) {
  const std::vector<std::string_view> names{"transform", "warped_image", "warped_label",
                                            "jacobian",  "log_jacobian", "error"};
  const std::vector<std::string> named = split_at_commas(list);
  for (const std::string& name : named) position_among("--save", name, names);
  const auto has = [&](std::string_view name) { return std::ranges::count(named, name) > 0; };
  usual.jacobian = has("jacobian");
  usual.log_jacobian = has("log_jacobian");
  usual.error = has("error");
  if (!has("transform") && !has("warped_image") && !has("warped_label")) return usual;
  usual.transform = has("transform");
  usual.warped_image = has("warped_image");
  usual.warped_label = has("warped_label");
  return usual;
}

fs::path run_folder_in(const fs::path& log_dir, const std::string& exp_name, bool resumes) {
  if (resumes && exp_name.empty())
    throw InputError("--resume needs --exp_name, the name of the run's folder in {}",
                     log_dir.string());
  fs::path folder = log_dir / (exp_name.empty() ? name_for_now() : exp_name);
  const fs::path name = fs::path(exp_name).lexically_normal();
  if (name.is_absolute() || (!name.empty() && *name.begin() == ".."))
    log_warning("--exp_name leads out of --log_dir, so this writes to {}",
                fs::absolute(folder).lexically_normal().string());
  return folder;
}

}  // namespace voxwarp

#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace voxwarp {

/// Replaces a leading `~` or `~user` by that home folder, as a shell does.
std::string expand_home(std::string_view path);

/// The whole of a file or pipe that the user named, or an InputError that calls it `what`.
std::string read_input_file(const std::filesystem::path& path, std::string_view what,
                            std::size_t max_bytes);

/// Makes a folder and its missing parents, or throws an InputError that names the cause.
void make_output_folder(const std::filesystem::path& folder);

/// The local time as 20260131-235959: the default name of a run's folder.
std::string name_for_now();

}  // namespace voxwarp

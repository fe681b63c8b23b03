// What the readers that go through ITK's ImageIOs share.
#pragma once

#include <itkImageIOBase.h>

#include <filesystem>
#include <string_view>

#include "data/io/formats/voxels.h"

namespace voxwarp {

/// The grid and the channels that its header gives, with no values yet.
Image describe(const itk::ImageIOBase& io);

/// `encoding` has all but the type.
void read_values(itk::ImageIOBase& io, Encoding encoding, Image& volume);

/// ITK's own message can quote the header, and so name the patient.
[[noreturn]] void refuse_damaged(std::string_view part, const std::filesystem::path& path);

}  // namespace voxwarp

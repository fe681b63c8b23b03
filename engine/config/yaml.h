#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/config/setting.h"

namespace voxwarp {

constexpr std::size_t kMaxYamlBytes = 4 << 20;

/// Reads one YAML document, with anchors and `<<`. Each setting's origin is "<name>:<line>". Bad
/// syntax, a key given twice, and a document beyond the limits (kMaxYamlBytes, 32 levels, 200,000
/// values with its aliases expanded) are InputErrors.
Setting parse_yaml(std::string_view text, const std::string& name);

/// For what a user wrote. Text that is pasted from a page often has spaces that YAML takes for
/// letters, which are an InputError beside a key or at an end of a bare value.
void refuse_false_spaces(std::string_view text, const std::string& name);

/// Comments, by the path of a key. A component is found under its name, as in
/// train.loss.image.lncc.
using Reasons = std::map<std::string, std::string>;

/// Block-style YAML that parse_yaml() reads back unchanged, and in which YAML 1.1 readers such as
/// PyYAML see numbers, booleans and text where Keys does. In text that needs quotes, bytes that are
/// not UTF-8 become U+FFFD.
std::string to_yaml(const Setting& setting, const Reasons& reasons = {});

/// Lays YAML files over `base` in order, map by map, and then assignments such as "train.epochs=5"
/// or "train.loss.image[1].weight=0.5", whose values are YAML. `translate` rewrites the result
/// after each, and a leading `~/` in any value is expanded. A loss with a new name, or a new
/// dataset.align, loses the keys that only the earlier one takes.
Setting layer_configs(const std::vector<std::filesystem::path>& files,
                      const std::vector<std::string>& assignments, Setting base,
                      void (*translate)(Setting&));

}  // namespace voxwarp

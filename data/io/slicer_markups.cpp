#include "data/io/slicer_markups.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "data/geometry/grid.h"
#include "data/io/limits.h"
#include "data/io/paths.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
// Parts are only ever referred to, since copying one recurses as deeply as it is nested.
using nlohmann::json;

Matrix3 to_lps_mm(const json& list, const fs::path& path) {
  const std::string system = list.value("coordinateSystem", "LPS");
  std::string unit = "mm";
  // A code may come with its scheme and its meaning.
  if (const auto units = list.find("coordinateUnits"); units != list.end())
    (units->is_array() ? units->at(0) : *units).get_to(unit);
  if ((system != "LPS" && system != "RAS") || (unit != "mm" && unit != "um")) {
    throw InputError("{} is in {:.20} of the system {:.20}\n  save it in mm or um, and LPS or RAS",
                     path.string(), unit, system);
  }
  return Matrix3::diagonal(Vec3::all(unit == "um" ? 1e-3 : 1)) *
         (system == "RAS" ? kRasToLps.linear : Matrix3{});
}

std::string name_or_number(const PointTable& table, std::size_t point) {
  return table.names.empty() ? std::to_string(point + 1) : table.names[point];
}

}  // namespace

PointTable read_markups(const fs::path& path) try {
  const json file = json::parse(read_input_file(path, "list of points", kMostCsvBytes));
  const json& markups = file.at("markups");
  if (markups.size() != 1) {
    throw InputError("{} has {} lists of points\n  save one in a file", path.string(),
                     markups.size());
  }
  const Matrix3 to_lps = to_lps_mm(markups.at(0), path);
  PointTable table;
  for (const json& point : markups.at(0).at("controlPoints")) {
    if (point.value("positionStatus", "defined") != "defined")
      refuse_unplaced(path, table.points_lps.size());
    const auto [x, y, z] = point.at("position").get<std::array<double, 3>>();
    table.points_lps.push_back(to_lps * Vec3{x, y, z});
    table.names.push_back(point.value("label", ""));
  }
  return table;
} catch (const json::exception&) {
  throw InputError("{} is damaged, or not a list of Slicer's markups with every point placed",
                   path.string());
}

std::string markups_text(const PointTable& table) {
  json points = json::array();
  for (std::size_t n = 0; n < table.points_lps.size(); ++n) {
    const auto& [x, y, z] = table.points_lps[n];
    points.push_back({{"label", name_or_number(table, n)},
                      {"position", {x, y, z}},
                      {"positionStatus", "defined"}});
  }
  // Slicer knows the format by this name.
  const json file{{"@schema",
                   "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/"
                   "Markups/Resources/Schema/markups-schema-v1.0.3.json#"},
                  {"markups", json::array({{{"type", "Fiducial"},
                                            {"coordinateSystem", "LPS"},
                                            {"coordinateUnits", "mm"},
                                            {"controlPoints", points}}})}};
  return file.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

std::string fcsv_text(const PointTable& table) {
  std::string text =
      "# Markups fiducial file version = 4.11\n# CoordinateSystem = LPS\n"
      "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n";
  for (std::size_t n = 0; n < table.points_lps.size(); ++n) {
    const auto& [x, y, z] = table.points_lps[n];
    text += csv_line({std::to_string(n + 1), csv_number(x), csv_number(y), csv_number(z), "0", "0",
                      "0", "1", "1", "1", "0", name_or_number(table, n), "", ""});
  }
  return text;
}

void refuse_unplaced(const fs::path& path, std::size_t point) {
  throw InputError(
      "point {} of {} was never placed, or was skipped\n  place it in Slicer, or delete it there "
      "and from any list that is matched with this one",
      point + 1, path.string());
}

}  // namespace voxwarp

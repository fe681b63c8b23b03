# Generates `report_assets_source`, which compiles the reports' styles and scripts into the program.
set(definitions "")
foreach(asset kReportStyle:report.css kViewerScript:viewer.js kTableScript:table.js)
  string(REPLACE ":" ";" asset "${asset}")
  list(GET asset 0 name)
  list(GET asset 1 file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/${file}")
  file(READ "${CMAKE_CURRENT_LIST_DIR}/${file}" text)
  string(APPEND definitions "const char* const voxwarp::${name} = R\"asset(${text})asset\";\n")
endforeach()
set(report_assets_source "${PROJECT_BINARY_DIR}/generated/report_assets.cpp")
file(CONFIGURE OUTPUT "${report_assets_source}" @ONLY
     CONTENT "#include \"report/pages/html.h\"\n\n@definitions@")

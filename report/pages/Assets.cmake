# Generates `report_assets_source`, which compiles the reports' style and scripts into the program.
set(definitions "")
function(voxwarp_embed name)
  set(text "")
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/${file}")
    file(READ "${CMAKE_CURRENT_LIST_DIR}/${file}" part)
    string(APPEND text "${part}")
  endforeach()
  set(definitions "${definitions}const char* const voxwarp::${name} = R\"asset(${text})asset\";\n"
      PARENT_SCOPE)
endfunction()
voxwarp_embed(kReportStyle report.css)
voxwarp_embed(kViewerScript volumes.js painting.js viewer.js table.js)
set(report_assets_source "${PROJECT_BINARY_DIR}/generated/report_assets.cpp")
file(CONFIGURE OUTPUT "${report_assets_source}" @ONLY
     CONTENT "#include \"report/pages/html.h\"\n\n@definitions@")

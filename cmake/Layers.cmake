# Lets `target`, and whatever links it, include "<folder>/...". Each folder is reached through a
# link of its own rather than through the source root, so that including a header of a layer
# that the target does not link fails to compile.
function(voxwarp_expose_folder target folder)
  set(root "${PROJECT_BINARY_DIR}/include/${folder}")
  file(MAKE_DIRECTORY "${root}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${root}/${folder}" SYMBOLIC)
  target_include_directories(${target} PUBLIC "${root}")
endfunction()

# Most of a file's compile time goes into its headers, so the files of one folder are compiled as
# one. A file that includes itself once for each instruction set stays alone.
function(voxwarp_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${VOXWARP_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS "${source}" includes_itself REGEX "HWY_TARGET_INCLUDE")
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    if(NOT includes_itself)
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Makes the static library voxwarp_<name> from every .cpp file under the current folder, except
# those whose path from the source root matches the regular expression after EXCLUDE. The headers
# after PUBLISHES, in include/voxwarp/, belong to the layer, so lower ones cannot see them either.
function(voxwarp_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "EXCLUDE" "PUBLISHES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" *.cpp)
  if(layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${layer_EXCLUDE}")
  endif()
  list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/")
  add_library(voxwarp_${name} STATIC ${sources})
  voxwarp_compile_by_folder(voxwarp_${name})
  target_link_libraries(voxwarp_${name} PUBLIC voxwarp_settings)
  voxwarp_expose_folder(voxwarp_${name} ${name})
  set(published "${PROJECT_BINARY_DIR}/include/${name}/voxwarp")
  file(MAKE_DIRECTORY "${published}")
  foreach(header IN LISTS layer_PUBLISHES)
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include/voxwarp/${header}" "${published}/${header}"
         SYMBOLIC)
  endforeach()
endfunction()

# Sets `result` to generated source files that between them instantiate `launcher` for every kernel
# (see core/kernel.h). There is one for each of the remaining arguments. Each of those is a regular
# expression, which takes the kernel headers that no earlier one has taken.
function(voxwarp_generate_kernel_sources result file_name launcher)
  file(GLOB_RECURSE left CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
       "${PROJECT_SOURCE_DIR}/core/*_kernel.h")
  list(TRANSFORM left REPLACE "(.+)" "#include \"\\1\"")
  set(choose "#undef VOXWARP_DECLARE_KERNEL\n#define VOXWARP_DECLARE_KERNEL")
  set(earlier "#include \"${launcher}\"")
  set(paths "")
  foreach(part IN LISTS ARGN)
    set(own ${left})
    list(FILTER own INCLUDE REGEX "${part}")
    list(FILTER left EXCLUDE REGEX "${part}")
    list(LENGTH paths number)
    set(path "${PROJECT_BINARY_DIR}/generated/${number}_${file_name}")
    # Every launcher needs the list of small kernels.
    string(JOIN "\n" text ${earlier} "${choose} VOXWARP_INSTANTIATE_KERNEL" ${own}
           "${choose} VOXWARP_CHECK_KERNEL" "#include \"core/gpu/small_kernel.h\"\n")
    file(CONFIGURE OUTPUT "${path}" CONTENT "${text}")
    list(APPEND earlier ${own})
    list(APPEND paths "${path}")
  endforeach()
  set(${result} "${paths}" PARENT_SCOPE)
endfunction()

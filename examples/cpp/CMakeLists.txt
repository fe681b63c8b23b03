cmake_minimum_required(VERSION 3.25)
project(voxwarp_examples LANGUAGES CXX)

find_package(voxwarp REQUIRED)

foreach(example register_pair train_in_memory)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE voxwarp::voxwarp)
endforeach()

cmake_minimum_required(VERSION 3.25)
project(register_pair LANGUAGES CXX)

find_package(voxwarp REQUIRED)

add_executable(register_pair register_pair.cpp)
target_link_libraries(register_pair PRIVATE voxwarp::voxwarp)

cmake_minimum_required(VERSION 3.16)
project(taken_examples C)

if(NOT TARGET taken::taken)
  find_package(taken 0.1 REQUIRED)
endif()
add_executable(hottest hottest.c)
target_link_libraries(hottest PRIVATE taken::taken)

# Invented SPE recordings for the benchmark and the tests. Never installed.
add_library(spe-sampler MODULE sampler.c)
target_link_libraries(spe-sampler PRIVATE plugin_frame)
set_target_properties(spe-sampler PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(spe-generator main.c)
target_include_directories(spe-generator PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(spe-generator PRIVATE taken_core)
set_target_properties(spe-generator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(spe-generator spe-sampler)
if(NOT TAKEN_TESTS)
  set_target_properties(spe-generator spe-sampler PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

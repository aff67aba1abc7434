# Each src/**/NAME.proto becomes <NAME.pb-c.h> and its code in taken_core.
find_program(PROTOC_C protoc-c REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/protobuf)
file(MAKE_DIRECTORY ${generated})
target_include_directories(taken_core SYSTEM PUBLIC ${generated})

file(GLOB_RECURSE schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.proto)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  cmake_path(GET schema PARENT_PATH folder)
  add_custom_command(OUTPUT ${generated}/${name}.pb-c.c ${generated}/${name}.pb-c.h
                     COMMAND ${PROTOC_C} --c_out=${generated} -I ${folder} ${schema}
                     DEPENDS ${schema} VERBATIM)
  target_sources(taken_core PRIVATE ${generated}/${name}.pb-c.c)
endforeach()

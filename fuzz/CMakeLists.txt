# With TAKEN_FUZZ each NAME_fuzz.c is a libFuzzer program. Otherwise it is a test that replays the files in
# seeds/NAME and findings/NAME.
add_library(fuzz_support STATIC support.c $<$<NOT:$<BOOL:${TAKEN_FUZZ}>>:replay.c>)
target_include_directories(fuzz_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_support PUBLIC taken_core)

file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.c)
foreach(source ${targets})
  string(REPLACE "_fuzz.c" "" name ${source})
  add_executable(${name}_fuzz ${source})
  target_link_libraries(${name}_fuzz PRIVATE fuzz_support)
  if(TAKEN_FUZZ)
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  else()
    file(GLOB inputs CONFIGURE_DEPENDS seeds/${name}/* findings/${name}/*)
    add_test(NAME ${name}_fuzz COMMAND ${name}_fuzz ${inputs})
    set_tests_properties(${name}_fuzz PROPERTIES TIMEOUT 120)
  endif()
endforeach()

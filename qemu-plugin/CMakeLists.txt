# QEMU loads the plugin, so it is never sanitized and compiles the few library files that it needs for itself.
file(GLOB plugin_sources CONFIGURE_DEPENDS *.c)
list(FILTER plugin_sources EXCLUDE REGEX "/follow\\.c$")
set(borrowed_sources base/arena.c base/vec.c record/etm_encoder.c record/launch.c record/pt_encoder.c)
list(TRANSFORM borrowed_sources PREPEND ${PROJECT_SOURCE_DIR}/src/)

# All but what turns blocks into trace, which the tests' SPE generator replaces.
add_library(plugin_frame OBJECT ${plugin_sources} ${borrowed_sources})
target_include_directories(plugin_frame PUBLIC . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(plugin_frame PUBLIC ${ZYDIS_LIBRARY} Threads::Threads)

add_library(taken-qemu MODULE follow.c)
target_link_libraries(taken-qemu PRIVATE plugin_frame)
set_target_properties(taken-qemu PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(taken taken-qemu)
install(TARGETS taken-qemu LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/taken)

file(RELATIVE_PATH plugins_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/taken)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/record/qemu.c DIRECTORY ${PROJECT_SOURCE_DIR}
                            PROPERTIES COMPILE_DEFINITIONS TAKEN_PLUGINS_FROM_COMMAND="${plugins_from_command}")

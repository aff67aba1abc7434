# Cross-compiles for AArch64 against the Debian packages that scripts/test-aarch64 unpacks:
#   cmake -S . -B build-aarch64 --toolchain cmake/aarch64.cmake -DARM64_ROOT=DIR
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ARM64_ROOT)

set(library_folders ${ARM64_ROOT}/usr/lib/aarch64-linux-gnu:${ARM64_ROOT}/lib/aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH ${ARM64_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${ARM64_ROOT}/usr/include ${ARM64_ROOT}/usr/include/aarch64-linux-gnu)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-L${ARM64_ROOT}/usr/lib/aarch64-linux-gnu -Wl,-rpath-link,${library_folders}")
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${ARM64_ROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${ARM64_ROOT})

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu
                                  -E LD_LIBRARY_PATH=${library_folders})

cmake_minimum_required(VERSION 3.22)
project(gpudsp VERSION 0.1.0 LANGUAGES C)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

option(GPUDSP_CUDA "Build the CUDA worker, if the CUDA Toolkit is installed" ON)
option(GPUDSP_TESTS "Build the tests" ON)
option(GPUDSP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GPUDSP_FUZZ "Build the libFuzzer targets, with clang" OFF)
option(GPUDSP_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree is laid out like an install, since the programs find each other by relative paths.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/client/include)
add_compile_definitions(_GNU_SOURCE GPUDSP_VERSION="${PROJECT_VERSION}")
# Contraction would let the compiler round a loop's tail differently from its body.
set(c_flags -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -Wno-missing-field-initializers
    -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing -fstack-protector-strong)
if(GPUDSP_WERROR)
    list(APPEND c_flags -Werror)
endif()
if(GPUDSP_SANITIZE OR GPUDSP_FUZZ)
    set(GPUDSP_CUDA OFF)
    set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    list(APPEND c_flags ${sanitizers} -g -fno-omit-frame-pointer $<$<BOOL:${GPUDSP_FUZZ}>:-fsanitize=fuzzer-no-link>)
    add_link_options(${sanitizers})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>")

include(cmake/Cuda.cmake)

add_subdirectory(base)
add_subdirectory(client)
add_subdirectory(kernels)
add_subdirectory(daemon)
add_subdirectory(systemd)
add_subdirectory(examples)
if(GPUDSP_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

install(FILES config/gpudspd.yaml LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

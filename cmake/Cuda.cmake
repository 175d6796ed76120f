# Turns CUDA on if there is a Toolkit, and says which way it went.
set(asked "${CMAKE_CUDA_ARCHITECTURES}")
if(NOT asked)
    set(asked "$ENV{CUDAARCHS}")
endif()
unset(ENV{CUDAARCHS}) # which the check below would fail on, if it is not for this Toolkit
if(GPUDSP_CUDA)
    include(CheckLanguage)
    check_language(CUDA)
endif()
if(NOT GPUDSP_CUDA OR NOT CMAKE_CUDA_COMPILER)
    set(GPUDSP_CUDA OFF)
    unset(CMAKE_CUDA_COMPILER CACHE) # look again next time
    message(STATUS "gpudsp: building without the CUDA Toolkit; only the CPU worker is built")
    return()
endif()

if(NOT asked AND SKBUILD)
    set(asked native) # pip is building for this host, and for its GPUs alone that is several times quicker
endif()

# What this Toolkit can compile for, from 7.0 on, which the kernels need.
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE text)
string(REGEX MATCHALL "[7-9][0-9]|1[0-9][0-9]" supported "${text}")
list(SORT supported COMPARE NATURAL)
list(GET supported 0 oldest)

# CMake's own `native` needs version 3.24, and fails on a host with no GPU.
if(asked STREQUAL native)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE text ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" asked "${text}")
    string(REPLACE "." "" asked "${asked}")
    list(REMOVE_DUPLICATES asked)
endif()

set(chosen "") # not `architectures`, which CMake 3.22 appends to in enable_language
foreach(architecture IN LISTS asked)
    string(REGEX MATCH "^[0-9]+" number "${architecture}")
    if(NOT number OR number GREATER_EQUAL oldest)
        list(APPEND chosen ${architecture})
    endif()
endforeach()
if(asked AND NOT chosen)
    set(GPUDSP_CUDA OFF)
    message(WARNING "gpudsp: GPUs need compute capability 7.0, or 7.5 from CUDA 13 on, and ${asked} is older; "
        "only the CPU worker is built")
    return()
elseif(NOT asked)
    # The driver compiles the oldest one's PTX for any GPU that has no code of its own.
    set(chosen ${oldest})
    foreach(architecture 75 80 86 87 89 90 100 110 120)
        if(architecture IN_LIST supported AND architecture GREATER oldest)
            list(APPEND chosen ${architecture}-real)
        endif()
    endforeach()
endif()
set(CMAKE_CUDA_ARCHITECTURES "${chosen}" CACHE STRING "CUDA architectures" FORCE)
enable_language(CUDA)
find_package(CUDAToolkit 12.2 REQUIRED)

set(CMAKE_CUDA_STANDARD 17)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;--threads=0>")
message(STATUS "gpudsp: building with CUDA ${CUDAToolkit_VERSION}, for ${CMAKE_CUDA_ARCHITECTURES}")

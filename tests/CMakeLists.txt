# Programs that the system tests and benchmarks run. `cmake --install --component tests` installs them.
function(add_test_program name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
    set_target_properties(${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/gpudsp-tests
        INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${name} RUNTIME DESTINATION libexec/gpudsp-tests COMPONENT tests EXCLUDE_FROM_ALL)
endfunction()

function(add_standin kind)
    add_test_program(standin-${kind} standin/standin.c ${kind}_device)
    target_compile_definitions(standin-${kind} PRIVATE INNER_DEVICE=${kind}_device)
    target_link_options(standin-${kind} PRIVATE -Wl,--wrap=task_fold)
endfunction()

add_standin(cpu)
add_test_program(small_jobs bench/small_jobs.c gpudsp_static Threads::Threads)
if(GPUDSP_CUDA)
    add_standin(cuda)
    add_test_program(on_device bench/on_device.c kernels_cuda cuda_gpus)
endif()

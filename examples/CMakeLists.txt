function(add_example name)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE gpudsp_shared ${ARGN})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/gpudsp-tests
        INSTALL_RPATH $ORIGIN/../../${CMAKE_INSTALL_LIBDIR})
    install(TARGETS ${name} RUNTIME DESTINATION libexec/gpudsp-tests COMPONENT tests EXCLUDE_FROM_ALL)
endfunction()

add_example(find_tone m)
if(GPUDSP_CUDA)
    add_example(stay_on_gpu CUDA::cuda_driver)
endif()

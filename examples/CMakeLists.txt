add_executable(find_tone find_tone.c)
target_link_libraries(find_tone PRIVATE gpudsp_shared m)
set_target_properties(find_tone PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/gpudsp-tests
    INSTALL_RPATH $ORIGIN/../../${CMAKE_INSTALL_LIBDIR})
install(TARGETS find_tone RUNTIME DESTINATION libexec/gpudsp-tests COMPONENT tests EXCLUDE_FROM_ALL)

# What an install holds beside the programs and the library, and the .deb.
set(root ${PROJECT_SOURCE_DIR})
install(FILES ${root}/LICENSE ${root}/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${root}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN man EXCLUDE)
install(FILES ${root}/examples/find_tone.c ${root}/examples/stay_on_gpu.c ${root}/examples/feed_model.py
    ${root}/examples/parts.sbatch DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
foreach(page gpudsp.1 libgpudsp.3 gpudspd.yaml.5 gpudspd.8)
    string(REGEX MATCH "[0-9]$" section ${page})
    install(FILES ${root}/docs/man/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
# Debian's Python looks here if the prefix is /usr. This copy of the package loads the system's libgpudsp.
install(DIRECTORY ${root}/client/python/gpudsp DESTINATION lib/python3/dist-packages PATTERN __pycache__ EXCLUDE)

if(NOT GPUDSP_DAEMON OR NOT GPUDSP_CLI)
    return()
endif()
add_subdirectory(${root}/systemd systemd)
install(FILES ${root}/daemon/gpudspd.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME gpudspd)
install(FILES ${root}/config/gpudspd.yaml DESTINATION ${CMAKE_INSTALL_DOCDIR}/config)
# Only the .deb writes to /etc, since dpkg keeps an administrator's changes.
install(FILES ${root}/config/gpudspd.yaml DESTINATION /etc/gpudsp COMPONENT etc EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};gpudsp;ALL;/;${PROJECT_BINARY_DIR};gpudsp;etc;/")
set(CPACK_PACKAGE_CONTACT "The gpudsp project")
set(CPACK_PACKAGE_DESCRIPTION "A daemon, a command and a C library that run chains of filters, resamplers, spectra and
detectors on a host's NVIDIA GPUs, with SciPy's results. With no GPU, or no cuFFT, they run on the CPU.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3-numpy, gnuradio")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(script conffiles postinst postrm prerm triggers)
    list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${script})
endforeach()
set(CPACK_GPUDSP_BUILD_DIR ${PROJECT_BINARY_DIR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/debian/depends.cmake)
include(CPack)

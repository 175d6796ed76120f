# Made at install time, when the prefix is final.
install(CODE "configure_file(${CMAKE_CURRENT_SOURCE_DIR}/gpudspd.service.in
    ${CMAKE_CURRENT_BINARY_DIR}/gpudspd.service @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpudspd.service gpudspd.socket DESTINATION lib/systemd/system)
install(FILES gpudsp.sysusers DESTINATION lib/sysusers.d RENAME gpudsp.conf)

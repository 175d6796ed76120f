# The package's dependencies. CPack's own search would take in the CUDA worker, and so make CUDA one of them.
set(build ${CPACK_GPUDSP_BUILD_DIR})
file(WRITE ${build}/packaging/debian/control "")
execute_process(
    COMMAND dpkg-shlibdeps -O ${build}/bin/gpudsp ${build}/bin/gpudspd ${build}/libexec/gpudsp/gpudsp-worker-cpu
    WORKING_DIRECTORY ${build}/packaging
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "shlibs:Depends=" "" found "${found}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${found}, libnuma1, libstdc++6, fonts-dejavu-core, init-system-helpers, passwd")

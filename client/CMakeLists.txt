add_library(wire_objects OBJECT wire/packet.c)
add_library(wire STATIC $<TARGET_OBJECTS:wire_objects>)
target_link_libraries(wire PUBLIC base)

add_library(library_objects OBJECT
    lib/api.c lib/batch.c lib/buffer.c lib/client.c lib/connect.c lib/job.c lib/plan.c lib/private_daemon.c
    lib/query.c lib/run.c lib/stream.c)

# One object in which only gpudsp_* is visible, so that not even the static library's inner names can clash
# with an application's.
set(parts $<TARGET_OBJECTS:library_objects> $<TARGET_OBJECTS:wire_objects> $<TARGET_OBJECTS:base_objects>)
add_custom_command(OUTPUT libgpudsp.o
    COMMAND ${CMAKE_LINKER} -r -o libgpudsp.o ${parts}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=gpudsp_* libgpudsp.o
    DEPENDS ${parts} library_objects wire_objects base_objects
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(gpudsp_static STATIC libgpudsp.o)
set_target_properties(gpudsp_static PROPERTIES OUTPUT_NAME gpudsp LINKER_LANGUAGE C)

add_library(gpudsp_shared SHARED ${parts})
set_target_properties(gpudsp_shared PROPERTIES OUTPUT_NAME gpudsp VERSION 1.0.0 SOVERSION 1)
target_link_options(gpudsp_shared PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/lib/libgpudsp.map)

add_subdirectory(cli)

install(TARGETS gpudsp_shared gpudsp_static)
install(FILES include/gpudsp.h TYPE INCLUDE)

add_library(gpudsp_base_objects OBJECT crew.c error.c id_map.c io.c memfd.c quantity.c suggest.c)
if(GPUDSP_DAEMON OR GPUDSP_CLI)
    add_library(base STATIC $<TARGET_OBJECTS:gpudsp_base_objects>)
endif()

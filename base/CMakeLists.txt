add_library(base_objects OBJECT error.c id_map.c io.c memfd.c quantity.c suggest.c)
add_library(base STATIC $<TARGET_OBJECTS:base_objects>)

# The daemon parses chains to compile them, and the library to find their arrays.
add_library(gpudsp_syntax_objects OBJECT arrays.c chain.c)
if(GPUDSP_DAEMON)
    add_library(syntax STATIC $<TARGET_OBJECTS:gpudsp_syntax_objects>)
    target_link_libraries(syntax PUBLIC base)
endif()

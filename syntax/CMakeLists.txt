# The daemon parses chains to compile them, the library to find their arrays, and the CLI to add to them. All read formats.
add_library(gpudsp_syntax_objects OBJECT arrays.c chain.c format.c)
if(GPUDSP_DAEMON OR GPUDSP_CLI)
    add_library(syntax STATIC $<TARGET_OBJECTS:gpudsp_syntax_objects>)
    target_link_libraries(syntax PUBLIC base)
endif()

add_library(rcs-proto STATIC
    error.c
    frame.c
    names.c
)
target_link_libraries(rcs-proto PUBLIC PkgConfig::MSGPACK)

add_library(rcs-proto STATIC
    call.c
    error.c
    field.c
    frame.c
    names.c
    operand.c
    reduce.c
    reply.c
    request.c
    response.c
    values.c
)
target_link_libraries(rcs-proto PUBLIC PkgConfig::MSGPACK)

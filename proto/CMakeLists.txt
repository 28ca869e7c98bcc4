add_library(rcs-proto STATIC
    call.c
    divisor.c
    error.c
    field.c
    frame.c
    names.c
    operand.c
    pack.c
    reduce.c
    reply.c
    request.c
    response.c
    storing.c
    text.c
    values.c
)
target_link_libraries(rcs-proto PUBLIC PkgConfig::MSGPACK)

add_library(rcs-cli-parts STATIC
    convert.cc decimal.c format.c message.c npy.c npy_header.c number.c options.c output.c private_daemon.c series.c
    service.c source.c tally.c text.c)
target_link_libraries(rcs-cli-parts PUBLIC rcs::client-static m)

add_executable(rcs-cli main.c)
target_link_libraries(rcs-cli PRIVATE rcs-cli-parts)

# What a shell user gets beside the program: bash completion and the man page.
install(TARGETS rcs-cli COMPONENT cli)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME rcs-cli
        COMPONENT cli)

find_program(SCDOC scdoc)
if(NOT SCDOC)
    message(STATUS "scdoc was not found, so the man page is not built")
    return()
endif()

set(man_source ${CMAKE_CURRENT_SOURCE_DIR}/rcs-cli.1.scd)
set(man_page ${PROJECT_BINARY_DIR}/man/man1/rcs-cli.1)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man/man1)
add_custom_command(OUTPUT ${man_page} COMMAND ${SCDOC} < ${man_source} > ${man_page} DEPENDS ${man_source})
add_custom_target(rcs-cli-man ALL DEPENDS ${man_page})
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT cli)

# What a shell user gets beside the program: bash completion and the man page.
install(TARGETS rcs-cli COMPONENT cli)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME rcs-cli
        COMPONENT cli)
rcs_man_page(rcs-cli 1 cli)

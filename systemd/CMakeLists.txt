# systemd looks in lib/, whatever the platform's library folder is called.
set(RCS_UNIT_DIR lib/systemd/system CACHE STRING "Where systemd units are installed")
set(RCS_USER_UNIT_DIR lib/systemd/user CACHE STRING "Where systemd user units are installed")
set(RCS_SYSUSERS_DIR lib/sysusers.d CACHE STRING "Where the sysusers entry is installed")

# The units are written while installing, since `cmake --install --prefix` can still move the program.
install(CODE "
    set(rcsd_path \"${CMAKE_INSTALL_BINDIR}/rcsd\")
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
    cmake_path(ABSOLUTE_PATH rcsd_path BASE_DIRECTORY \"\${prefix}\")
    foreach(unit rcsd.service user/rcsd.service)
        configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/\${unit}.in\" \"${CMAKE_CURRENT_BINARY_DIR}/\${unit}\" @ONLY)
    endforeach()
" COMPONENT daemon)
install(FILES rcsd.socket ${CMAKE_CURRENT_BINARY_DIR}/rcsd.service DESTINATION ${RCS_UNIT_DIR} COMPONENT daemon)
install(FILES user/rcsd.socket ${CMAKE_CURRENT_BINARY_DIR}/user/rcsd.service
    DESTINATION ${RCS_USER_UNIT_DIR} COMPONENT daemon)
install(FILES rcsd.sysusers DESTINATION ${RCS_SYSUSERS_DIR} RENAME rcsd.conf COMPONENT daemon)

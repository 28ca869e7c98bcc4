# Writes a service unit while installing, since `cmake --install --prefix` and CPack can still move the program.
# It goes straight to its place: installations from one build folder may run side by side.
function(rcs_install_service template folder program)
    get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${prefix}")
    cmake_path(ABSOLUTE_PATH program BASE_DIRECTORY "${prefix}")

    string(REPLACE "%" "%%" rcsd_path "${program}")
    if(rcsd_path MATCHES " ")
        set(rcsd_path "\"${rcsd_path}\"")
    endif()

    set(unit "${folder}/rcsd.service")
    message(STATUS "Installing: $ENV{DESTDIR}${unit}")
    configure_file("${template}" "$ENV{DESTDIR}${unit}" @ONLY NO_SOURCE_PERMISSIONS)
    set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${unit}" PARENT_SCOPE)
endfunction()

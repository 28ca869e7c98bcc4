# CPack runs this on the staged files.

# Debian wants man pages compressed, and without time stamps.
file(GLOB pages "${CPACK_TEMPORARY_DIRECTORY}/usr/share/man/man?/*")
if(NOT pages)
    message(FATAL_ERROR "The package would have no man pages: install scdoc, then configure and build again")
endif()
execute_process(COMMAND gzip -9 --no-name ${pages} COMMAND_ERROR_IS_FATAL ANY)

# Folders were made under the builder's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX "${CPACK_TEMPORARY_DIRECTORY}" COMMAND_ERROR_IS_FATAL ANY)

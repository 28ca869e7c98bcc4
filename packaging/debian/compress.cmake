# CPack runs this on the staged files. Debian wants man pages compressed, and without time stamps.
file(GLOB_RECURSE pages "${CPACK_TEMPORARY_DIRECTORY}/*.[13]")
list(FILTER pages INCLUDE REGEX "/man[13]/[^/]+$")
if(NOT pages)
    message(FATAL_ERROR "The package would have no man pages: install scdoc, then configure and build again")
endif()
execute_process(COMMAND gzip -9 --no-name ${pages} COMMAND_ERROR_IS_FATAL ANY)

# CPack runs this on the installed files, before it makes each package.
if(CPACK_GENERATOR STREQUAL RPM)
    set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
    file(RENAME ${share}/zsh/vendor-completions ${share}/zsh/site-functions)
    file(REMOVE_RECURSE ${share}/lintian)
endif()

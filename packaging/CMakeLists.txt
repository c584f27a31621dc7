add_executable(describe describe.c)
target_compile_options(describe PRIVATE ${strict_warnings})
target_link_libraries(describe PRIVATE davit_launcher)
add_custom_command(OUTPUT davit.1.gz davit.bash davit.zsh DEPENDS describe
                   COMMAND describe man davit.1
                   COMMAND gzip -9nf davit.1
                   COMMAND describe bash davit.bash
                   COMMAND describe zsh davit.zsh)
add_custom_target(descriptions ALL DEPENDS davit.1.gz davit.bash davit.zsh)

set(CPACK_PACKAGE_CONTACT "The davit project <davit@project.invalid>")
string(TIMESTAMP package_date "%a, %d %b %Y 00:00:00 +0000" UTC)
configure_file(debian/changelog.in changelog @ONLY)
add_custom_command(OUTPUT changelog.gz DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/changelog
                   COMMAND gzip -9nfk changelog)
add_custom_target(package_changelog ALL DEPENDS changelog.gz)

set(made ${CMAKE_CURRENT_BINARY_DIR})
install(FILES ${made}/davit.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/davit.bash RENAME davit
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${made}/davit.zsh RENAME _davit
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES davit.service DESTINATION lib/systemd/system)
install(FILES davit.sysusers RENAME davit.conf DESTINATION lib/sysusers.d)
install(FILES alerts.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/davit)
install(FILES debian/lintian-overrides RENAME davit
        DESTINATION ${CMAKE_INSTALL_DATADIR}/lintian/overrides)
# With the tree's own layout, so that the links between the pages work.
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md debian/copyright ${made}/changelog.gz
        TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
install(FILES Containerfile alerts.yaml davit.service hosted-deployment.yaml static-pod.yaml
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging)

# Each script of a package must stand alone, so the shared file takes the place of its `.` line.
function(package_script path)
    file(READ upgrade-check.sh shared)
    file(READ ${path} text)
    string(REPLACE ". ../upgrade-check.sh\n" "${shared}" text "${text}")
    string(REGEX REPLACE "# shellcheck [^\n]*\n" "" text "${text}")
    if(path MATCHES ^rpm/)
        string(REPLACE % %% text "${text}")
    endif()
    file(WRITE ${made}/${path} "${text}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path} upgrade-check.sh)
endfunction()
package_script(debian/postinst)
package_script(rpm/post)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(RPMBUILD rpmbuild)
if(DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
endif()
if(RPMBUILD)
    list(APPEND CPACK_GENERATOR RPM)
endif()
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Run a stock kube-apiserver from an OpenShift master config")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "davit turns the config into flags, supervises the server and runs OpenShift's
post-start hooks. It also makes throwaway clusters for tests. kube-apiserver
and etcd are not part of this package.")
set(CPACK_PACKAGING_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The unit reloads with procps's kill.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "procps, systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "haproxy (>= 2.6)")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${made}/debian/postinst debian/prerm debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/rpm/layout.cmake)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION "${CPACK_DEBIAN_PACKAGE_DESCRIPTION}")
set(CPACK_RPM_PACKAGE_VENDOR "The davit project")
set(CPACK_RPM_PACKAGE_REQUIRES "systemd, /usr/bin/kill")
set(CPACK_RPM_PACKAGE_REQUIRES_POST "systemd, coreutils, grep, sed")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${made}/rpm/post)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/rpm/preun)
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/rpm/postun)
# CPack 3.25 drops CPACK_RPM_PACKAGE_SUGGESTS, as its probe of rpm fails.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none
Suggests: haproxy >= 2.6")
# These folders belong to the system's own packages.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/lib/systemd /usr/lib/systemd/system /usr/lib/sysusers.d /usr/share/man /usr/share/man/man1
    /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/zsh
    /usr/share/zsh/site-functions)
include(CPack)

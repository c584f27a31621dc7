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
install(FILES debian/lintian-overrides RENAME davit
        DESTINATION ${CMAKE_INSTALL_DATADIR}/lintian/overrides)
# With the tree's own layout, so that the links between the pages work.
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md debian/copyright ${made}/changelog.gz
        TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
install(FILES Containerfile davit.service hosted-deployment.yaml static-pod.yaml
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging)

set(CPACK_GENERATOR DEB TGZ)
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
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/postinst debian/prerm debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)

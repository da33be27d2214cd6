# `cmake --install`, which scripts/package uses too. Configs are installed as templates, for `set-up` to copy.
include(GNUInstallDirs)

set(share_folder ${CMAKE_INSTALL_DATADIR}/gatehouse)

# RPATH, unlike RUNPATH, also serves what a carried library needs.
target_link_options(gatehouse PRIVATE -Wl,--disable-new-dtags)
set_target_properties(gatehouse PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../${private_folder}")

install(TARGETS gatehouse gatehouse-agent gatehouse-logins gatehouse-mail gatehouse-quota DESTINATION bin)
list(TRANSFORM carried_libraries PREPEND ${CMAKE_BINARY_DIR}/${private_folder}/)
install(FILES ${carried_libraries} DESTINATION ${private_folder})
install(PROGRAMS packaging/set-up packaging/configure  scripts/install-hf-client DESTINATION ${private_folder})
install(DIRECTORY packaging/config packaging/examples DESTINATION ${share_folder})
install(FILES packaging/slack-manifest.json DESTINATION ${share_folder}/examples)
install(DIRECTORY packaging/man/ DESTINATION ${CMAKE_INSTALL_MANDIR})
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE NOTICE SECURITY.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
foreach(library h2o-evloop wslay oath qrencode csv utf8proc cmark-gfm jansson sodium inih magic lzma bz2 sqlite3 argon2 yaml cjose)
    install(FILES /usr/share/doc/lib${library}-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/carried RENAME lib${library}.copyright)
endforeach()
foreach(library @xterm/xterm @xterm/addon-fit codemirror tus-js-client js-base64 url-parse querystringify requires-port)
    file(GLOB licence ${npm_folder}/${library}/LICENSE*)
    cmake_path(GET library FILENAME name)
    install(FILES ${licence} DESTINATION ${CMAKE_INSTALL_DOCDIR}/carried RENAME ${name}.copyright)
endforeach()
install(FILES /usr/share/common-licenses/LGPL-2.1 DESTINATION ${CMAKE_INSTALL_DOCDIR}/carried)

# The units name the programs by their full paths, and --prefix is known only now.
install(CODE [[
    file(GLOB units ${CMAKE_CURRENT_LIST_DIR}/units/*)
    foreach(unit ${units})
        cmake_path(GET unit FILENAME name)
        configure_file(${unit} ${CMAKE_CURRENT_LIST_DIR}/filled-units/${name} @ONLY)
        file(INSTALL ${CMAKE_CURRENT_LIST_DIR}/filled-units/${name} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/systemd/system)
    endforeach()
]])
file(CREATE_LINK ${CMAKE_SOURCE_DIR}/packaging/systemd ${CMAKE_BINARY_DIR}/units SYMBOLIC)

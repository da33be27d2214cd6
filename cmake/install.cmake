# `cmake --install`, which scripts/package uses too. Configs are installed as templates, for `set-up` to copy.
include(GNUInstallDirs)
set(private_folder lib/gatehouse)
set(share_folder ${CMAKE_INSTALL_DATADIR}/gatehouse)

# Debian 13 has no libh2o, so the programs bring their own, in the build folder too.
find_library(h2o_library h2o-evloop REQUIRED)
file(REAL_PATH ${h2o_library} h2o_file)
set(h2o_name libh2o-evloop.so.0.13)
configure_file(${h2o_file} ${CMAKE_BINARY_DIR}/${private_folder}/${h2o_name} COPYONLY)
set_target_properties(gatehouse PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../${private_folder}")

install(TARGETS gatehouse gatehouse-agent gatehouse-logins gatehouse-mail gatehouse-quota DESTINATION bin)
install(FILES ${h2o_file} DESTINATION ${private_folder} RENAME ${h2o_name})
install(PROGRAMS packaging/set-up scripts/install-hf-client DESTINATION ${private_folder})
install(DIRECTORY packaging/config packaging/examples DESTINATION ${share_folder})
install(FILES packaging/slack-manifest.json DESTINATION ${share_folder}/examples)
install(DIRECTORY packaging/man/ DESTINATION ${CMAKE_INSTALL_MANDIR})
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE NOTICE SECURITY.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES /usr/share/doc/libh2o-evloop0.13/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME libh2o.copyright
        OPTIONAL)
foreach(library libutf8proc libcmark-gfm)
    install(FILES /usr/share/doc/${library}-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME ${library}.copyright OPTIONAL)
endforeach()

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

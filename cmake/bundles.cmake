# A bundle is a browser library and our code for it, joined into one file. web/bundles/package.json pins the libraries,
# which scripts/build installs.
set(npm_folder ${CMAKE_SOURCE_DIR}/build/npm/node_modules)
set(bundle_folder ${CMAKE_BINARY_DIR}/bundles)
set(bundles)

# bundle(NAME LIBRARY_FILE...)
function(bundle name)
    list(TRANSFORM ARGN PREPEND ${npm_folder}/ OUTPUT_VARIABLE parts)
    if(EXISTS ${CMAKE_SOURCE_DIR}/web/bundles/${name})
        list(APPEND parts ${CMAKE_SOURCE_DIR}/web/bundles/${name})
    endif()
    file(MAKE_DIRECTORY ${bundle_folder})
    add_custom_command(
        OUTPUT ${bundle_folder}/${name}
        COMMAND sed -s -e "/^..# sourceMappingURL=/s/.*//" -e "$G" ${parts} > ${bundle_folder}/${name}
        DEPENDS ${parts} VERBATIM)
    set(bundles ${bundles} ${bundle_folder}/${name} PARENT_SCOPE)
endfunction()

set(modes clike javascript julia markdown properties python r rust shell toml xml yaml)
list(TRANSFORM modes REPLACE .+ "codemirror/mode/\\0/\\0.js")
bundle(editor.js codemirror/lib/codemirror.js codemirror/addon/mode/simple.js codemirror/addon/runmode/runmode.js
    codemirror/mode/meta.js ${modes})
bundle(editor.css codemirror/lib/codemirror.css)
bundle(terminal.js @xterm/xterm/lib/xterm.js @xterm/addon-fit/lib/addon-fit.js)
bundle(terminal.css @xterm/xterm/css/xterm.css)
bundle(upload.js tus-js-client/dist/tus.min.js)

add_custom_command(
    OUTPUT embedded/web_bundles.c
    COMMAND Python3::Interpreter ${CMAKE_SOURCE_DIR}/cmake/embed.py web_bundles ${bundle_folder} embedded/web_bundles.c ${bundles}
    DEPENDS ${bundles} ${CMAKE_SOURCE_DIR}/cmake/embed.py)
target_sources(server_core_http PRIVATE ${CMAKE_BINARY_DIR}/embedded/web_bundles.c)

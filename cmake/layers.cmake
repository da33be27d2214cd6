find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

# layer(FOLDER [RECURSE] [EXCEPT REGEX] USES TARGET...): a library of the folder's C files.
# Its include path holds a link to that folder alone, so an include that points up the layers does not compile.
function(layer folder)
    cmake_parse_arguments(arg RECURSE EXCEPT USES ${ARGN})
    string(REPLACE / _ name ${folder})
    if(arg_RECURSE)
        file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
        list(FILTER sources EXCLUDE REGEX ${arg_EXCEPT})
    else()
        file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
    endif()

    set(link ${CMAKE_BINARY_DIR}/include/${name}/${folder})
    cmake_path(GET link PARENT_PATH parent)
    file(MAKE_DIRECTORY ${parent})
    file(CREATE_LINK ${CMAKE_SOURCE_DIR}/${folder} ${link} SYMBOLIC)

    add_library(${name} STATIC ${sources})
    target_include_directories(${name} PUBLIC ${CMAKE_BINARY_DIR}/include/${name})
    target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

# embed(TARGET SYMBOL FOLDER [PATTERN GLOB]): adds the folder's files to the target, as a table of struct embedded_file.
function(embed target symbol folder)
    cmake_parse_arguments(arg "" PATTERN "" ${ARGN})
    if(NOT arg_PATTERN)
        set(arg_PATTERN *)
    endif()
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/${arg_PATTERN})
    set(output ${CMAKE_BINARY_DIR}/embedded/${symbol}.c)
    file(CONFIGURE OUTPUT ${output}.list CONTENT "${files}") # so that removing a file rebuilds the table
    add_custom_command(
        OUTPUT ${output}
        COMMAND Python3::Interpreter ${CMAKE_SOURCE_DIR}/cmake/embed.py ${symbol} ${CMAKE_SOURCE_DIR}/${folder} ${output} ${files}
        DEPENDS ${files} ${output}.list ${CMAKE_SOURCE_DIR}/cmake/embed.py)
    target_sources(${target} PRIVATE ${output})
endfunction()

# embed_openapi(TARGET): adds the OpenAPI file, made of each feature's api.toml, as the table openapi_files.
function(embed_openapi target)
    file(GLOB files CONFIGURE_DEPENDS server/*/*/api.toml)
    set(folder ${CMAKE_BINARY_DIR}/openapi)
    set(output ${CMAKE_BINARY_DIR}/embedded/openapi_files.c)
    add_custom_command(
        OUTPUT ${output}
        COMMAND Python3::Interpreter ${CMAKE_SOURCE_DIR}/cmake/openapi.py ${PROJECT_VERSION} ${folder}/openapi.json ${files}
        COMMAND Python3::Interpreter ${CMAKE_SOURCE_DIR}/cmake/embed.py openapi_files ${folder} ${output} ${folder}/openapi.json
        DEPENDS ${files} ${CMAKE_SOURCE_DIR}/cmake/openapi.py ${CMAKE_SOURCE_DIR}/cmake/embed.py)
    target_sources(${target} PRIVATE ${output})
endfunction()

# check_sources(TARGET): the target is not built until the walls between server/'s folders hold, and every SQL
# statement agrees with its values.
function(check_sources target)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS server/* db/* cmake/*.py)
    add_custom_command(
        OUTPUT sources-checked
        COMMAND Python3::Interpreter -B ${CMAKE_SOURCE_DIR}/cmake/walls.py ${CMAKE_SOURCE_DIR}
        COMMAND Python3::Interpreter -B ${CMAKE_SOURCE_DIR}/cmake/statements.py ${CMAKE_SOURCE_DIR}
        COMMAND ${CMAKE_COMMAND} -E touch sources-checked
        DEPENDS ${files})
    add_custom_target(check_sources DEPENDS sources-checked)
    add_dependencies(${target} check_sources)
endfunction()

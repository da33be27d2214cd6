cmake_minimum_required(VERSION 3.25)
project(gatehouse VERSION 0.2.0 LANGUAGES C)

option(GATEHOUSE_SANITIZE "Build with ASan and UBSan" OFF)
option(GATEHOUSE_FUZZ "Build the fuzzers, with clang" OFF)
option(GATEHOUSE_TESTS "Build the unit tests" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_compile_definitions(_GNU_SOURCE CURL_DISABLE_DEPRECATION) # what replaces the deprecated is too new to use
# Tables leave their optional columns out, and callbacks of one type need not use every parameter.
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes -Wformat-security
                    -Wno-missing-field-initializers -Wno-unused-parameter -fstack-protector-strong -ffunction-sections)
add_link_options(-pie -Wl,-z,relro,-z,now,--as-needed,--gc-sections)
if(GATEHOUSE_FUZZ)
    add_compile_options(-gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
                        -D__SANITIZE_ADDRESS__) # which only gcc defines by itself
    add_link_options(-fsanitize=address,undefined)
elseif(GATEHOUSE_SANITIZE)
    add_compile_options(-g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined -static-libasan -static-libubsan)
else()
    add_compile_options(-g -O2 -D_FORTIFY_SOURCE=2)
    include(CheckIPOSupported) # a page is many small calls between files
    check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

include(cmake/layers.cmake)
include(cmake/libraries.cmake)
# Each layer names the one below it, and can include nothing above.
layer(base USES libjansson.a ${sodium} system_curl libinih.a libutf8proc.a libmagic.a liblzma.a libbz2.a csv z pthread m)
layer(db USES base libsqlite3.a m)
layer(quota USES db)
layer(slurm USES quota)
layer(notify USES slurm)
layer(agent USES notify)
layer(server/core/http USES agent h2o-evloop wslay ssl crypto libcmark-gfm-extensions.a libcmark-gfm.a)
layer(server RECURSE EXCEPT "server/(core/http/|main.c)" USES server_core_http libargon2.a ssh libyaml.a
      libcjose.a crypto oath qrencode m)

check_sources(base) # which all else needs

embed(db db_views db PATTERN views.sql)
embed(db db_migrations db/migrations)
embed(db db_mirror_migrations db/mirror)
embed(server_core_http web_templates web/templates)
embed(server_core_http web_static web/static)
include(cmake/bundles.cmake)
embed(server web_apps web/apps)
embed(server server_sql server PATTERN *.sql)
embed_openapi(server)
include(cmake/client.cmake)
target_compile_definitions(server PUBLIC GATEHOUSE_VERSION="${PROJECT_VERSION}")

add_executable(gatehouse server/main.c)
target_link_libraries(gatehouse server)

file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS agent/daemon/*.c)
add_executable(gatehouse-agent ${agent_sources})
target_link_libraries(gatehouse-agent agent acl archive)

add_executable(gatehouse-logins agent/login_node/main.c)
target_link_libraries(gatehouse-logins agent)

add_executable(gatehouse-quota quota/file_server/main.c)
target_link_libraries(gatehouse-quota quota)

file(GLOB mail_sources CONFIGURE_DEPENDS notify/mailprog/*.c)
add_executable(gatehouse-mail ${mail_sources})
target_link_libraries(gatehouse-mail notify)

set_target_properties(gatehouse-agent gatehouse-logins gatehouse-quota gatehouse-mail PROPERTIES IS_SMALL ON)

include(cmake/install.cmake OPTIONAL)

if(GATEHOUSE_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
endif()
if(GATEHOUSE_TESTS OR GATEHOUSE_FUZZ)
    add_subdirectory(tests/fuzz)
endif()

add_executable(bare_server EXCLUDE_FROM_ALL tests/bench/bare_server.c)
target_link_libraries(bare_server h2o-evloop ssl crypto)

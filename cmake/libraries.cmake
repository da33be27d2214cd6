# The programs ask the system only for glibc 2.34, libcurl 7.76, OpenSSL 3.0, libssh, zlib, libacl, libarchive and
# libldap, so that its
# security updates reach them. NOTICE lists the rest, which they carry: linked in (NAME.a), or in lib/gatehouse.
set(private_folder lib/gatehouse)
set(carried_libraries libh2o-evloop.so.0.13 libwslay.so.1 liboath.so.0 libqrencode.so.4 libcsv.so.3 libsodium.so.23)
foreach(name ${carried_libraries})
    find_library(${name}_file ${name} REQUIRED)
    configure_file(${${name}_file} ${CMAKE_BINARY_DIR}/${private_folder}/${name} COPYONLY)
endforeach()

# libsodium.a has functions of its own with libargon2's names, so it is linked in only where that is not.
set(sodium $<IF:$<BOOL:$<TARGET_PROPERTY:IS_SMALL>>,libsodium.a,sodium>)

# Debian's libcurl gives its symbols versions, which Red Hat's lacks. Linking against empty functions under its name
# records none, so the programs load either. Every function here must be in libcurl 7.76.
set(curl_functions global_init easy_init easy_cleanup easy_setopt easy_getinfo easy_perform easy_strerror slist_append
                   slist_free_all mime_init mime_free mime_addpart mime_data mime_type mime_encoder)
list(TRANSFORM curl_functions REPLACE .+ "void curl_\\0(void) {}\n")
list(JOIN curl_functions "" curl_source)
file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/link-only/curl.c CONTENT "${curl_source}")
execute_process(COMMAND ${CMAKE_C_COMPILER} -shared -fPIC -Wl,-soname,libcurl.so.4 -o libcurl.so curl.c
                WORKING_DIRECTORY ${CMAKE_BINARY_DIR}/link-only COMMAND_ERROR_IS_FATAL ANY)
add_library(system_curl INTERFACE)
target_link_libraries(system_curl INTERFACE -L${CMAKE_BINARY_DIR}/link-only -lcurl)

# The client's wheel, as the table client_wheel. client/pyproject.toml has the same version as the portal.
set(wheel ${CMAKE_BINARY_DIR}/wheel/gatehouse_client-${PROJECT_VERSION}-py3-none-any.whl)
file(GLOB client_files CONFIGURE_DEPENDS client/pyproject.toml client/src/gate/*.py)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/wheel)
add_custom_command(
    OUTPUT embedded/client_wheel.c
    COMMAND Python3::Interpreter ${CMAKE_SOURCE_DIR}/cmake/pack_wheel.py ${CMAKE_SOURCE_DIR}/client ${wheel}
    COMMAND Python3::Interpreter ${CMAKE_SOURCE_DIR}/cmake/embed.py client_wheel ${CMAKE_BINARY_DIR}/wheel embedded/client_wheel.c ${wheel}
    DEPENDS ${client_files} ${CMAKE_SOURCE_DIR}/cmake/pack_wheel.py ${CMAKE_SOURCE_DIR}/cmake/embed.py)
target_sources(server PRIVATE ${CMAKE_BINARY_DIR}/embedded/client_wheel.c)

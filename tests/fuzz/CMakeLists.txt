file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
# Every build that has tests knows how to compile these, for the linter's sake. Only clang can link them.
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL driver.c ${sources})
target_link_libraries(fuzz_sources server)

if(GATEHOUSE_FUZZ)
    add_custom_target(fuzzers)
    foreach(source ${sources})
        cmake_path(GET source STEM name)
        add_executable(${name} driver.c ${source})
        # A target may define a function that its parser calls, such as the one that runs Slurm's commands.
        target_link_libraries(${name} server -fsanitize=fuzzer -Wl,--allow-multiple-definition)
        add_dependencies(fuzzers ${name})
    endforeach()
endif()

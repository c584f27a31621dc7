pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each is named for its source file, so that a folder's name selects it.
# The end-to-end tests beside them are pytest's, which scripts/test runs.
file(GLOB_RECURSE unit_tests RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.c)
foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE davit_launcher PkgConfig::CMOCKA)
    add_test(NAME tests/${source} COMMAND ${name})
endforeach()

add_executable(watch_driver lib/kube/watch_driver.c)
target_link_libraries(watch_driver PRIVATE davit_lib)

add_executable(faulty_davit support/faulty_davit.c ${PROJECT_SOURCE_DIR}/launcher/main.c)
target_link_libraries(faulty_davit PRIVATE davit_launcher)
target_link_options(faulty_davit PRIVATE LINKER:--wrap=closefrom)

add_library(quiet_coverage OBJECT support/quiet_coverage.c)
target_compile_definitions(quiet_coverage PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")
if(DAVIT_COVERAGE)
    target_sources(davit PRIVATE $<TARGET_OBJECTS:quiet_coverage>)
endif()

add_executable(bench_mapping bench/mapping.c)
target_link_libraries(bench_mapping PRIVATE davit_hooks)

add_subdirectory(fuzz)

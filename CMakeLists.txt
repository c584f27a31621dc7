cmake_minimum_required(VERSION 3.19)
project(davit VERSION 0.3.0 LANGUAGES C)

option(BUILD_TESTING "Build the tests, which need cmocka and pytest" ON)
option(DAVIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(DAVIT_FUZZ "Build the libFuzzer targets; needs clang and DAVIT_SANITIZE" OFF)
option(DAVIT_COVERAGE "Count the lines that run, for gcov" OFF)
option(DAVIT_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto>=3.0 libssl)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.76)
pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET libevent_core>=2.1 libevent_extra
                  libevent_openssl)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE DAVIT_VERSION="${PROJECT_VERSION}")
# Assertions stay on in every build: they guard against bugs, and cost nothing that matters here.
add_compile_options(-UNDEBUG -Wall -Wextra -fstack-protector-strong)
add_link_options(LINKER:-z,relro,-z,now LINKER:--as-needed)
if(DAVIT_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
    # As a shared library beside ASan's, GCC's UBSan ignores log_path, which the tests rely on.
    add_link_options("$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
    # Relocating the sanitizers' tables would be a quarter of the time of a short command.
    add_link_options(-no-pie)
else()
    add_compile_options("$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
endif()
if(DAVIT_COVERAGE)
    add_compile_options(--coverage)
    add_link_options(--coverage)
endif()
if(DAVIT_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

set(strict_warnings -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
                    -Wwrite-strings -Wvla $<$<BOOL:${DAVIT_WERROR}>:-Werror>)

# Makes the header FOLDER/NAME.yaml.h, which defines the file's text as NAME_yaml.
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/embedded)
function(davit_embed path)
    get_filename_component(name ${path} NAME_WE)
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE ".." "0x\\0," bytes ${bytes})
    file(GENERATE OUTPUT embedded/${path}.h
         CONTENT "#pragma once\nstatic const char ${name}_yaml[] = {${bytes}0};\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endfunction()

# Each folder is a library of all its C and YAML files, and links only to the folders below it.
function(davit_folder name)
    file(GLOB_RECURSE objects RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${name}/*.yaml)
    foreach(path ${objects})
        davit_embed(${path})
    endforeach()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(davit_${name} STATIC ${sources})
    target_compile_options(davit_${name} PRIVATE ${strict_warnings})
    target_link_libraries(davit_${name} PUBLIC ${ARGN})
endfunction()

add_custom_command(OUTPUT etcd.pb-c.c etcd.pb-c.h stored.pb-c.c stored.pb-c.h
                   DEPENDS lib/kube/etcd.proto patches/stored.proto
                   COMMAND ${PROTOC_C} --c_out=. -I${PROJECT_SOURCE_DIR}/lib/kube
                           -I${PROJECT_SOURCE_DIR}/patches etcd.proto stored.proto)
add_library(davit_messages STATIC etcd.pb-c.c stored.pb-c.c)
target_include_directories(davit_messages SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(davit_messages PUBLIC PkgConfig::PROTOBUF)

davit_folder(lib davit_messages PkgConfig::CRYPTO PkgConfig::CURL PkgConfig::EVENT
             PkgConfig::JANSSON PkgConfig::YAML)
target_include_directories(davit_lib SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
davit_folder(flags davit_lib)
davit_folder(admission davit_flags)
davit_folder(patches davit_admission)
davit_folder(hooks davit_patches)
davit_folder(launcher davit_hooks PkgConfig::ARCHIVE PkgConfig::POPT PkgConfig::SODIUM)

add_executable(davit launcher/main.c)
target_compile_options(davit PRIVATE ${strict_warnings})
target_link_libraries(davit PRIVATE davit_launcher)
install(TARGETS davit)
add_subdirectory(packaging)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()

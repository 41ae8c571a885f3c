cmake_minimum_required(VERSION 3.25)
project(calve VERSION 0.1.0 LANGUAGES C)

option(CALVE_SANITIZE "Build with ASan, UBSan, debug assertions and fault points" OFF)
option(CALVE_TESTS "Build the C tests" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Hooks share signatures, so unused parameters are normal; structs rely on zeroed members.
add_compile_options(-g -Wall -Wextra -Werror -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
  -Wno-unused-parameter -Wno-missing-field-initializers -Wno-format-truncation
  -fno-math-errno -ffp-contract=off -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions(_GNU_SOURCE CALVE_VERSION="${PROJECT_VERSION}")
if(CALVE_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(CALVE_DEBUG)
else()
  add_compile_options(-O2)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(BISON 3.8 REQUIRED)
find_program(RE2C re2c REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
  rdkafka>=2.0.2 liblz4 snappy zlib jansson sqlite3 libpcre2-8 icu-uc icu-i18n libxxhash libcrypto
  libbrotlidec libcurl expat libpq libedit)
# The Parquet writer uses a part of zstd's API that is stable only when linked statically.
find_library(ZSTD libzstd.a REQUIRED)
find_library(ROARING roaring REQUIRED)
find_library(ZOOKEEPER zookeeper_mt REQUIRED)
# RocksDB is loaded on first use, under the name that linking it would record.
pkg_check_modules(ROCKSDB REQUIRED rocksdb>=7.8)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" rocksdb_series ${ROCKSDB_VERSION})
set_source_files_properties(src/state/rocks.c
  PROPERTIES COMPILE_DEFINITIONS ROCKSDB_LIBRARY="librocksdb.so.${rocksdb_series}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/main\\.c$")
if(NOT CALVE_SANITIZE)
  # At -O2, GCC makes vector code only of loops whose length it knows.
  set_source_files_properties(src/column/vector.c src/expr/call.c src/expr/cast_scalar.c
    src/expr/aggregates/sketch.c src/expr/functions/comparison.c src/expr/functions/string.c
    src/operator/code_cache.c src/parquet/column_reader.c src/parquet/conversion.c src/parquet/decoding.c
    src/parquet/row_filter.c src/parquet/value_decoder.c src/parquet/value_sink.c
    PROPERTIES COMPILE_OPTIONS -O3)
endif()

set(generated ${PROJECT_BINARY_DIR}/generated/sql)
file(MAKE_DIRECTORY ${generated})
set(grammar_parts declarations statements tables alter edits queries windows match expressions errors)
list(TRANSFORM grammar_parts REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/sql/grammar/\\0.y")
add_custom_command(OUTPUT ${generated}/grammar.y DEPENDS ${grammar_parts} VERBATIM
  COMMAND awk [[FNR == 1 { print "#line 1 \"" FILENAME "\"" } { print }]] ${grammar_parts}
          > ${generated}/grammar.y)
bison_target(grammar ${generated}/grammar.y ${generated}/grammar.c
  DEFINES_FILE ${generated}/grammar.h COMPILE_FLAGS "-Wall -Werror")
add_custom_command(OUTPUT ${generated}/lexer.c DEPENDS src/sql/lexer.re
  COMMAND ${RE2C} -W -Werror --case-ranges --no-generation-date -o ${generated}/lexer.c
          ${PROJECT_SOURCE_DIR}/src/sql/lexer.re)
# The scanner is one vast function. Optimising it takes longer than it could ever save.
set_source_files_properties(${generated}/lexer.c PROPERTIES COMPILE_OPTIONS -O0)
list(APPEND sources ${BISON_grammar_OUTPUTS} ${generated}/lexer.c)

add_library(calve_core STATIC ${sources})
target_include_directories(calve_core PUBLIC src ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(calve_core PUBLIC ${ZSTD} ${ROARING} ${ZOOKEEPER} PkgConfig::LIBRARIES
  Threads::Threads m)

add_executable(calve src/cli/main.c)
target_link_libraries(calve calve_core)
install(TARGETS calve)

add_executable(gen_signalling bench/gen_signalling.c)
add_library(placement_model STATIC bench/placement_model.c)
target_include_directories(placement_model PUBLIC bench)
target_link_libraries(placement_model PUBLIC calve_core)
add_executable(simulate_placement bench/simulate_placement.c)
target_link_libraries(simulate_placement placement_model)

if(CALVE_TESTS)
  enable_testing()
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  file(GLOB support CONFIGURE_DEPENDS tests/support/*.c)
  add_library(test_support STATIC ${support})
  target_include_directories(test_support PUBLIC tests)
  target_link_libraries(test_support PUBLIC calve_core PkgConfig::CMOCKA)

  # tests/base/arena_test.c becomes the program and the test base_arena_test.
  file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests tests/*_test.c)
  foreach(file IN LISTS tests)
    string(REGEX REPLACE "\\.c$" "" name ${file})
    string(REPLACE "/" "_" name ${name})
    add_executable(${name} tests/${file})
    target_link_libraries(${name} test_support)
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endforeach()
  target_link_libraries(state_disks_placement_model_test placement_model)
endif()

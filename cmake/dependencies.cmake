# Kiln's dependencies all come as headers, so one environment serves Linux and MinGW.
# The CUDA driver and NVRTC are loaded at run time, never linked.

if(NOT IS_DIRECTORY "${KILN_TOOLCHAIN}/include")
  message(FATAL_ERROR "KILN_TOOLCHAIN must name the environment of environment.yml. ./dev build sets it.")
endif()
set(KILN_CUDA_DIR ${KILN_TOOLCHAIN}/targets/x86_64-linux)

find_package(Threads REQUIRED)

add_library(kiln_dependencies STATIC cmake/fmt.cpp)
target_include_directories(kiln_dependencies SYSTEM PUBLIC ${KILN_TOOLCHAIN}/include ${KILN_CUDA_DIR}/include)
target_compile_definitions(kiln_dependencies PUBLIC XXH_INLINE_ALL=)
target_link_libraries(kiln_dependencies PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

set(KILN_COMMON_HEADERS
    <algorithm> <array> <atomic> <chrono> <cmath> <cstdint> <cstring> <filesystem> <functional> <map> <memory>
    <mutex> <numeric> <optional> <set> <span> <string> <string_view> <unordered_map> <unordered_set> <utility>
    <variant> <vector> <fmt/format.h> <fmt/ranges.h>)

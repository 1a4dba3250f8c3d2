# A C and a C++ program that use Kiln. Set CMAKE_PREFIX_PATH to an unpacked archive, or KILN_REPOSITORY to a Git URL.
cmake_minimum_required(VERSION 3.21)
project(KilnExample LANGUAGES C CXX)

if(KILN_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(Kiln GIT_REPOSITORY ${KILN_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(Kiln)
else()
  find_package(Kiln 0.1 REQUIRED)
endif()

add_executable(run_c run.c)
add_executable(run_cpp run.cpp)
target_compile_features(run_cpp PRIVATE cxx_std_20)

foreach(program run_c run_cpp)
  target_link_libraries(${program} PRIVATE Kiln::kiln)
  if(WIN32)
    add_custom_command(TARGET ${program} POST_BUILD
                       COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:Kiln::kiln> $<TARGET_FILE_DIR:${program}>)
  endif()
endforeach()

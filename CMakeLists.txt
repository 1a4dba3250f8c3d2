cmake_minimum_required(VERSION 3.21...3.28)
project(Kiln VERSION 0.1.0 LANGUAGES NONE)

if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/subproject.cmake)
  return()
endif()

enable_language(C CXX)

option(KILN_BUILD_TESTS "Build the tests" ON)

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/helpers.cmake)

include(cmake/library.cmake)
include(cmake/cli.cmake)
include(cmake/install.cmake)
if(LINUX)
  include(cmake/triton.cmake)
endif()
if(KILN_FUZZ)
  include(cmake/fuzz.cmake)
elseif(KILN_BUILD_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
  include(cmake/bench.cmake)
endif()

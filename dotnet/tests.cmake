# The C# tests: one step builds them, then each case is a test of its own.

find_program(KILN_DOTNET dotnet HINTS ${KILN_TOOLCHAIN}/lib/dotnet NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set(dotnet_output ${PROJECT_BINARY_DIR}/dotnet)

add_test(NAME dotnet.build
         COMMAND ${KILN_DOTNET} build ${CMAKE_CURRENT_LIST_DIR}/Kiln.sln --configuration Release --disable-build-servers
                 -maxcpucount:1 -p:ArtifactsPath=${dotnet_output} -p:KilnNativeDirectory=$<TARGET_FILE_DIR:kiln>)
set_tests_properties(dotnet.build PROPERTIES FIXTURES_SETUP dotnet TIMEOUT 900)

function(kiln_add_dotnet_test name project)
  add_test(NAME dotnet.${name} COMMAND ${KILN_DOTNET} ${dotnet_output}/bin/${project}/release/${project}.dll ${ARGN})
  set_tests_properties(dotnet.${name} PROPERTIES FIXTURES_REQUIRED dotnet SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/tests/Kiln.Tests/*Tests.cs)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suites})
foreach(path IN LISTS suites)
  cmake_path(GET path STEM suite)
  file(READ ${path} source)
  string(REGEX MATCHALL "public static void [A-Za-z0-9_]+" cases "${source}")
  list(TRANSFORM cases REPLACE "public static void " "${suite}.")
  foreach(case IN LISTS cases)
    kiln_add_dotnet_test(${case} Kiln.Tests ${case})
  endforeach()
endforeach()

kiln_add_dotnet_test(netstandard Kiln.Tests.NetStandard)
kiln_add_dotnet_test(stress RuntimeBench stress cpu 8000)

# Each sample checks its own results, on a GPU if there is one.
file(GLOB samples CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/samples/*/*.csproj)
list(FILTER samples EXCLUDE REGEX "/(Demo|Web|WinForms)\\.csproj$")
set(FineTune_arguments --quick)
set(TrainSegmenter_arguments --quick)
foreach(path IN LISTS samples)
  cmake_path(GET path STEM sample)
  kiln_add_dotnet_test(samples.${sample} ${sample} ${${sample}_arguments})
  kiln_add_dotnet_test(samples.${sample}.help ${sample} --help)
  set_tests_properties(dotnet.samples.${sample} PROPERTIES SKIP_REGULAR_EXPRESSION "This sample needs an NVIDIA GPU")
  set_tests_properties(dotnet.samples.${sample}.help PROPERTIES PASS_REGULAR_EXPRESSION "Usage: ${sample} ")
endforeach()

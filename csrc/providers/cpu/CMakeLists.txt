file(GLOB sources CONFIGURE_DEPENDS *.cpp convolution/*.cpp)
file(GLOB operators CONFIGURE_DEPENDS operators/*.cpp)
foreach(source IN LISTS operators)
  get_filename_component(name "${source}" NAME_WE)
  string(APPEND declarations "Operators ${name}_operators();\n")
  string(APPEND groups "${name}_operators, ")
endforeach()
configure_file(operators.h.in cpu_operators.h @ONLY)

add_library(spokert_cpu OBJECT ${sources} ${operators})
target_link_libraries(spokert_cpu PRIVATE spokert_sdk)
# Nothing reads the floating-point flags, and keeping them exact stops loops with a choice in them
# from being vectorised.
target_compile_options(spokert_cpu PRIVATE -fno-trapping-math)
set_property(SOURCE provider.cpp PROPERTY INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

# Compiles simd/ for one instruction set.
function(spokert_simd_level name lanes)
  add_library(spokert_${name} STATIC simd/level.cpp)
  target_include_directories(spokert_${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(spokert_${name} PRIVATE SPOKERT_LEVEL=k${name} SPOKERT_LANES=${lanes})
  # Without -fno-tree-ter, GCC reorders an unrolled loop and spills its sums from the registers.
  target_compile_options(spokert_${name} PRIVATE -ffp-contract=fast -fno-tree-vectorize
    -fno-tree-ter ${ARGN})
  target_link_libraries(spokert_cpu PUBLIC spokert_${name})
endfunction()

option(SPOKERT_EMULATE_AVX512 "Build the avx512 kernels from baseline instructions, for tests" OFF)
spokert_simd_level(Baseline 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  spokert_simd_level(Avx2 8 -mavx2 -mfma -mtune=haswell)
  if(SPOKERT_EMULATE_AVX512)
    spokert_simd_level(Avx512 16 -Wno-psabi)
    set_property(SOURCE instruction_set.cpp PROPERTY COMPILE_DEFINITIONS SPOKERT_EMULATE_AVX512)
  else()
    spokert_simd_level(Avx512 16 -mavx512f -mfma -mtune=skylake-avx512)
  endif()
endif()

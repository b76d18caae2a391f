# Only the kernels need ROCm, and clang compiles them: Debian's hipcc cannot find its own parts.
set(sdk_roots ${ROCM_PATH} $ENV{ROCM_PATH} $ENV{ROCM_HOME})
if(NOT sdk_roots)
  set(sdk_roots /opt/rocm /usr)
endif()
set(in_sdk PATHS ${sdk_roots} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)

find_path(SPOKERT_ROCM_ROOT include/hip/hip_runtime.h ${in_sdk})
find_path(SPOKERT_ROCM_BITCODE ocml.bc ${in_sdk}
  PATH_SUFFIXES amdgcn/bitcode lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/amdgcn/bitcode)
find_program(SPOKERT_HIP_CLANG clang++ ${in_sdk} PATH_SUFFIXES llvm/bin lib/llvm-15/bin)
if(NOT SPOKERT_ROCM_ROOT OR NOT SPOKERT_ROCM_BITCODE OR NOT SPOKERT_HIP_CLANG)
  message(FATAL_ERROR "HIP's headers, device libraries and clang are not all in ${sdk_roots}. "
    "Install hipcc, or set ROCM_PATH.")
endif()

set(architectures ${CMAKE_HIP_ARCHITECTURES})
if(NOT architectures)
  set(architectures gfx803 gfx900 gfx906 gfx908 gfx90a gfx1030)
endif()
list(TRANSFORM architectures PREPEND --offload-arch= OUTPUT_VARIABLE offload_flags)
list(JOIN architectures " " architecture_list)

# The build's own include paths are for GCC and its sysroot.
set(bundle "${CMAKE_CURRENT_BINARY_DIR}/kernels.hipfb")
add_custom_command(
  OUTPUT "${bundle}"
  COMMAND "${CMAKE_COMMAND}" -E env --unset=CPATH --unset=CPLUS_INCLUDE_PATH
    "${SPOKERT_HIP_CLANG}" -x hip --cuda-device-only -std=c++17 -O3 ${offload_flags}
    "--rocm-path=${SPOKERT_ROCM_ROOT}" "--hip-device-lib-path=${SPOKERT_ROCM_BITCODE}"
    "-I${PROJECT_SOURCE_DIR}" -include hip/hip_runtime.h -include gpu/kernels.cu
    -c "${CMAKE_CURRENT_SOURCE_DIR}/gemm.cu" -o "${bundle}"
  DEPENDS gemm.cu gemm.h ${SPOKERT_DEVICE_SOURCES}
  COMMENT "Compiling the GPU kernels for ${architecture_list}"
  VERBATIM)

add_library(spokert_rocm MODULE
  blas.cpp device.cpp device_code.cpp provider.cpp runtime.cpp "${bundle}")
set_source_files_properties(device_code.cpp PROPERTIES
  OBJECT_DEPENDS "${bundle}"
  COMPILE_DEFINITIONS "SPOKERT_BUNDLE=\"${bundle}\";SPOKERT_ARCHITECTURES=\"${architecture_list}\"")
target_link_libraries(spokert_rocm PRIVATE spokert_gpu ${CMAKE_DL_LIBS})
spokert_install(spokert_rocm)

# FindCUDAToolkit and CMake's CUDA language both insist on nvcc, so the SDK is searched directly.
set(sdk_roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME})
if(NOT sdk_roots)
  set(sdk_roots /usr/local/cuda)
endif()
set(in_sdk PATHS ${sdk_roots} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
set(sdk_target targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
set(sdk_libraries PATH_SUFFIXES lib64 lib ${sdk_target}/lib)

find_path(SPOKERT_CUDA_INCLUDE cublas_v2.h ${in_sdk} PATH_SUFFIXES include ${sdk_target}/include)
find_library(SPOKERT_CUBLAS cublas ${in_sdk} ${sdk_libraries})
if(NOT SPOKERT_CUDA_INCLUDE OR NOT SPOKERT_CUBLAS)
  message(FATAL_ERROR "No CUDA SDK with cuBLAS is in ${sdk_roots}. Set CUDA_HOME to one.")
endif()
if(DEFINED ENV{CUDACXX})
  set(SPOKERT_NVCC "$ENV{CUDACXX}")
else()
  find_program(SPOKERT_NVCC nvcc ${in_sdk} PATH_SUFFIXES bin)
endif()

# From CMake's form, such as 70-real;80, to the compilers': sm_70;sm_80;compute_80.
if(CMAKE_CUDA_ARCHITECTURES)
  set(architectures ${CMAKE_CUDA_ARCHITECTURES})
elseif(DEFINED ENV{CUDAARCHS})
  set(architectures $ENV{CUDAARCHS})
else()
  set(architectures 75-real 80)
endif()
set(gpu_targets)
foreach(architecture IN LISTS architectures)
  if(NOT architecture MATCHES "^([0-9]+[af]?)(-real|-virtual)?$")
    message(FATAL_ERROR "'${architecture}' is not a GPU architecture such as 80 or 80-real.")
  endif()
  if(NOT "${CMAKE_MATCH_2}" STREQUAL "-virtual")
    list(APPEND gpu_targets sm_${CMAKE_MATCH_1})
  endif()
  if(NOT "${CMAKE_MATCH_2}" STREQUAL "-real")
    list(APPEND gpu_targets compute_${CMAKE_MATCH_1})
  endif()
endforeach()

set(kernels "${PROJECT_SOURCE_DIR}/gpu/kernels.cu")
set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin")
if(SPOKERT_NVCC)
  list(TRANSFORM gpu_targets REPLACE "^[a-z]+_(.+)$" "--generate-code=arch=compute_\\1,code=\\0")
  # Not compressed, because device_code.cpp takes an image out of it.
  set(compile_kernels "${SPOKERT_NVCC}" --fatbin --no-compress -std=c++17
      -ccbin "${CMAKE_CXX_COMPILER}" -Wno-deprecated-gpu-targets ${gpu_targets}
      "${kernels}" -o "${fatbin}")
else()
  find_library(SPOKERT_NVRTC nvrtc ${in_sdk} ${sdk_libraries})
  if(NOT SPOKERT_NVRTC)
    message(FATAL_ERROR "Neither nvcc nor NVRTC is in ${sdk_roots}. Set CUDACXX or CUDA_HOME.")
  endif()
  add_executable(nvrtc_fatbin nvrtc_fatbin.cpp)
  target_include_directories(nvrtc_fatbin PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(nvrtc_fatbin SYSTEM PRIVATE "${SPOKERT_CUDA_INCLUDE}")
  target_link_libraries(nvrtc_fatbin PRIVATE "${SPOKERT_NVRTC}")
  # NVRTC opens libnvrtc-builtins by name, and has no RPATH of its own to find it by.
  get_filename_component(nvrtc_folder "${SPOKERT_NVRTC}" DIRECTORY)
  set(compile_kernels "${CMAKE_COMMAND}" -E env "LD_LIBRARY_PATH=${nvrtc_folder}"
      $<TARGET_FILE:nvrtc_fatbin> "${kernels}" "${fatbin}" ${gpu_targets})
  set(kernel_compiler nvrtc_fatbin)
endif()
add_custom_command(
  OUTPUT "${fatbin}"
  COMMAND ${compile_kernels}
  DEPENDS ${SPOKERT_DEVICE_SOURCES} ${kernel_compiler}
  COMMENT "Compiling the GPU kernels for ${architectures}"
  VERBATIM)

add_library(spokert_cuda MODULE
  context.cpp device.cpp device_code.cpp driver.cpp provider.cpp releases.cpp streams.cpp "${fatbin}")
set_source_files_properties(device_code.cpp PROPERTIES
  OBJECT_DEPENDS "${fatbin}"
  COMPILE_DEFINITIONS "SPOKERT_FATBIN=\"${fatbin}\"")
target_include_directories(spokert_cuda SYSTEM PRIVATE "${SPOKERT_CUDA_INCLUDE}")
target_link_libraries(spokert_cuda PRIVATE spokert_gpu "${SPOKERT_CUBLAS}" ${CMAKE_DL_LIBS})
spokert_install(spokert_cuda)

cmake_minimum_required(VERSION 3.22)
project(spokert LANGUAGES CXX)

option(SPOKERT_CUDA "Build the CUDA provider" OFF)
option(SPOKERT_ROCM "Build the ROCm provider" OFF)
option(SPOKERT_CANN "Build the CANN provider" OFF)
option(SPOKERT_SANITIZE "Build with ASan and UBSan, which stop at the first error" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# -O3 makes the build slower and the library larger, and the hot loops no faster.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -ftree-vectorize -DNDEBUG")
add_compile_options(-fno-math-errno -Wall -Wextra -ffunction-sections -fdata-sections)
if(SPOKERT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O1 -g1 -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()
find_package(Threads REQUIRED)

# Installs a library beside the Python package's modules, exporting only its C entry points.
function(spokert_install target)
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/exports.map" "LINKER:--gc-sections")
  install(TARGETS ${target} ${ARGN} LIBRARY DESTINATION spokert)
endfunction()

add_subdirectory(schema)

# What the executor and the providers share. Each library links its own private copy.
file(GLOB sdk_sources CONFIGURE_DEPENDS common/*.cpp ops/*.cpp sdk/*.cpp)
add_library(spokert_sdk STATIC ${sdk_sources})
target_include_directories(spokert_sdk PUBLIC . include)
target_link_libraries(spokert_sdk PUBLIC Threads::Threads)

add_subdirectory(providers/cpu)
add_subdirectory(providers/fakelowp)

file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
add_library(spokert SHARED ${core_sources})
target_link_libraries(spokert PRIVATE spokert_cpu spokert_sdk spokert_schema ${CMAKE_DL_LIBS})
target_include_directories(spokert INTERFACE "$<INSTALL_INTERFACE:spokert/include>")
# Its files are small, and would each spend most of their time on the same headers.
set_target_properties(spokert PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
spokert_install(spokert EXPORT spokert)
# All that a plugin needs.
add_library(headers INTERFACE)
target_include_directories(headers INTERFACE "$<INSTALL_INTERFACE:spokert/include>")
install(TARGETS headers EXPORT spokert)
install(DIRECTORY include DESTINATION spokert)
install(EXPORT spokert NAMESPACE spokert:: FILE spokertConfig.cmake DESTINATION spokert/cmake)

if(SPOKERT_CUDA OR SPOKERT_ROCM)
  add_subdirectory(providers/gpu)
endif()
if(SPOKERT_CUDA)
  add_subdirectory(providers/cuda)
endif()
if(SPOKERT_ROCM)
  add_subdirectory(providers/rocm)
endif()
if(SPOKERT_CANN)
  add_subdirectory(providers/cann)
endif()
if(SKBUILD)
  add_subdirectory(python)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(spokertConfigVersion.cmake
    VERSION "${SKBUILD_PROJECT_VERSION}" COMPATIBILITY SameMajorVersion)
  install(FILES "${PROJECT_BINARY_DIR}/spokertConfigVersion.cmake" DESTINATION spokert/cmake)
endif()

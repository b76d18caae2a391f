cmake_minimum_required(VERSION 3.24)
project(spokert_preprocess LANGUAGES CXX)

option(PREPROCESS_CUDA "Build the CUDA kernels" OFF)

find_package(spokert 0.1 CONFIG REQUIRED)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
if(PREPROCESS_CUDA)
  enable_language(CUDA)
endif()

add_library(spokert_preprocess MODULE src/cpu.cpp src/operators.cpp src/plugin.cpp)
target_compile_features(spokert_preprocess PRIVATE cxx_std_17)
target_link_libraries(spokert_preprocess PRIVATE spokert::headers)
if(PREPROCESS_CUDA)
  target_sources(spokert_preprocess PRIVATE src/cuda.cu)
  target_compile_features(spokert_preprocess PRIVATE cuda_std_17)
  target_compile_definitions(spokert_preprocess PRIVATE PREPROCESS_CUDA)
endif()
install(TARGETS spokert_preprocess LIBRARY DESTINATION spokert_preprocess)

cmake_minimum_required(VERSION 3.15)
project(consumer LANGUAGES CXX)

find_package(spokert 0.1 CONFIG REQUIRED)

add_executable(consumer consumer.cpp)
target_compile_features(consumer PRIVATE cxx_std_17)
target_link_libraries(consumer PRIVATE spokert::spokert)

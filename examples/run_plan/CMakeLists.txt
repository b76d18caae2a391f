cmake_minimum_required(VERSION 3.15)
project(run_plan LANGUAGES C)

find_package(spokert CONFIG REQUIRED)

add_executable(run_plan run_plan.c)
target_link_libraries(run_plan PRIVATE spokert::spokert)

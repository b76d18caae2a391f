file(GLOB sources CONFIGURE_DEPENDS *.cpp)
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

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_native NO_EXTRAS dlpack.cpp module.cpp python_provider.cpp)
target_compile_definitions(_native PRIVATE "SPOKERT_VERSION=\"${SKBUILD_PROJECT_VERSION_FULL}\"")
target_compile_options(_native PRIVATE -Os)
target_link_libraries(_native PRIVATE spokert spokert_sdk)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN")
spokert_install(_native)

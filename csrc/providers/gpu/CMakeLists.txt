# The host's side of the GPU operators. Each vendor's provider links its own private copy.
file(GLOB_RECURSE gpu_sources CONFIGURE_DEPENDS *.cpp)
add_library(spokert_gpu STATIC ${gpu_sources})
set_target_properties(spokert_gpu PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(spokert_gpu PUBLIC spokert_sdk)

# gpu/kernels.cu is the one file to compile for a device. It includes the others.
file(GLOB device_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/gpu/*")
set(SPOKERT_DEVICE_SOURCES ${device_sources} "${PROJECT_SOURCE_DIR}/common/activation.h" PARENT_SCOPE)

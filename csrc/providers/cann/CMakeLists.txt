# ACL is loaded at run time, so this needs no SDK.
file(GLOB cann_sources CONFIGURE_DEPENDS *.cpp)
add_library(spokert_cann MODULE ${cann_sources})
set_target_properties(spokert_cann PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(spokert_cann PRIVATE spokert_sdk ${CMAKE_DL_LIBS})
spokert_install(spokert_cann)

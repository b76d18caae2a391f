file(GLOB fakelowp_sources CONFIGURE_DEPENDS *.cpp)
add_library(spokert_fakelowp MODULE ${fakelowp_sources})
set_target_properties(spokert_fakelowp PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# The bits must not depend on the builder's flags. Without traps, rounding can be vectorised.
target_compile_options(spokert_fakelowp PRIVATE -fno-fast-math -fno-trapping-math -ffp-contract=off)
target_link_libraries(spokert_fakelowp PRIVATE spokert_sdk)
spokert_install(spokert_fakelowp)

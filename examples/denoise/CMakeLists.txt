cmake_minimum_required(VERSION 3.16)
project(denoise C)

# build.sh writes this folder.
add_subdirectory("${CMAKE_BINARY_DIR}/generated" generated.build)

add_executable(denoise denoise.c wav.c)
target_link_libraries(denoise PRIVATE analysis gtcrn synthesis m)

cmake_minimum_required(VERSION 3.16)
project(classify C)

set(MODEL "net.onnx" CACHE FILEPATH "The classifier that ../model/make_model.py writes")

find_program(ACL_GEN_EXECUTABLE acl-gen)
execute_process(COMMAND "${ACL_GEN_EXECUTABLE}" --cmake-dir
  OUTPUT_VARIABLE AclGen_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(AclGen CONFIG REQUIRED)

acl_gen_add_library(kernels SPECS to_planes.py TARGET neon)
acl_gen_add_library(net MODEL "${MODEL}")

add_executable(classify main.c)
target_link_libraries(classify PRIVATE kernels net)

set(ENCODER "" CACHE FILEPATH "The encoder that ../model/make_encoder.py writes")
if(ENCODER)
  acl_gen_add_library(encoder MODEL "${ENCODER}" OPTIONS --dim length=1:48)
  add_executable(encode encode.c)
  target_link_libraries(encode PRIVATE encoder)
endif()

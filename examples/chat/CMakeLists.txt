cmake_minimum_required(VERSION 3.16)
project(chat C)

set(MODEL "chat.onnx" CACHE FILEPATH "What last_logits.py or make_model.py writes")
set(HEAD_SIZE 64 CACHE STRING "The length of a row of the model's cache")
set(ENGINE neon CACHE STRING "neon or opencl")
set(CPU neoverse-n1 CACHE STRING "The core that the NEON code is for")

find_program(ACL_GEN_EXECUTABLE acl-gen)
execute_process(COMMAND "${ACL_GEN_EXECUTABLE}" --cmake-dir
  OUTPUT_VARIABLE AclGen_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(AclGen CONFIG REQUIRED)

if(ENGINE STREQUAL neon)
  set(CORE CPU ${CPU})
endif()
# One library, with one copy of the weights, reads a prompt 64 tokens at a time and then decodes one by one.
acl_gen_add_library(lm MODEL "${MODEL}" TARGET ${ENGINE} ${CORE} OPTIONS --fast-math
  --dim batch_size=1 --dim kv_cache_dim=${HEAD_SIZE} --dim sequence_length=1:64
  --dim past_sequence_length=0:448 --dim total_sequence_length=1:512
  --state present.*=past_key_values.*)

add_executable(chat chat.c engine_${ENGINE}.c)
target_link_libraries(chat PRIVATE lm)

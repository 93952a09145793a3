# acl_gen_add_library(<target> SPECS <spec>... | MODEL <file>
#                     [TARGET neon|opencl] [CPU <name>] [OPTIONS <argument>...])
#
# Generates a static library, and generates it again whenever a manifest, a kernel file, a module that
# one imports, the model or acl-gen itself changes. That may change the list of sources, so it happens
# while CMake configures. Files whose text stays the same keep their time, and are not compiled again.

find_program(ACL_GEN_EXECUTABLE acl-gen)
if(NOT ACL_GEN_EXECUTABLE)
  set(AclGen_FOUND FALSE)
  set(AclGen_NOT_FOUND_MESSAGE "acl-gen is not on the PATH; set ACL_GEN_EXECUTABLE")
  return()
endif()

function(_acl_gen_run result)
  execute_process(COMMAND "${ACL_GEN_EXECUTABLE}" ${ARGN}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    RESULT_VARIABLE status OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "acl-gen failed (${status})")
  endif()
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

# The depfile names its target on the first line, then one input on each.
function(_acl_gen_depend_on depfile)
  file(READ "${depfile}" rule)
  string(REPLACE " \\\n  " ";" inputs "${rule}")
  string(REGEX REPLACE "\\\\([ #])" "\\1" inputs "${inputs}")
  string(REPLACE "$$" "$" inputs "${inputs}")
  string(STRIP "${inputs}" inputs)
  list(POP_FRONT inputs)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} "${ACL_GEN_EXECUTABLE}")
endfunction()

function(acl_gen_add_library target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "MODEL;TARGET;CPU" "SPECS;OPTIONS")
  if(ARG_UNPARSED_ARGUMENTS OR (ARG_MODEL AND ARG_SPECS) OR NOT (ARG_MODEL OR ARG_SPECS))
    message(FATAL_ERROR "acl_gen_add_library(${target}) takes SPECS or MODEL, then TARGET, CPU and OPTIONS")
  elseif(ARG_MODEL)
    set(command compile "${ARG_MODEL}")
  else()
    set(command emit ${ARG_SPECS})
  endif()
  if(ARG_TARGET)
    list(APPEND command --target "${ARG_TARGET}")
  endif()
  if(ARG_CPU)
    list(APPEND command --cpu "${ARG_CPU}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/acl_gen/${target}")
  _acl_gen_run(summary ${command} ${ARG_OPTIONS} --name "${target}" -o "${folder}" --depfile "${folder}.d")
  message(STATUS "${summary}")
  _acl_gen_depend_on("${folder}.d")

  include(CheckSymbolExists)
  check_symbol_exists(__aarch64__ "" ACL_GEN_BUILDS_FOR_AARCH64)
  if(NOT ACL_GEN_BUILDS_FOR_AARCH64 AND NOT ACL_GEN_HOST_FLAGS AND NOT ARG_TARGET STREQUAL "opencl")
    _acl_gen_run(flags --host-flags)
    separate_arguments(ACL_GEN_HOST_FLAGS UNIX_COMMAND "${flags}")
  endif()
  add_subdirectory("${folder}" "${folder}.build")
endfunction()

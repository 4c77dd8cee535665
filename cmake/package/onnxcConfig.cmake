# find_package(onnxc) gives onnxc_add_model, the compiler onnxc::onnxc and the library onnxc::shim.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(onnxc_FOUND FALSE)
  set(onnxc_NOT_FOUND_MESSAGE "onnxc needs CMake 3.20 or later")
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.20...3.25)

if(NOT CMAKE_C_COMPILER_LOADED)
  enable_language(C)
endif()

# The shim is built from its source, so that it suits whatever the toolchain is for.
function(_onnxc_add_targets prefix)
  add_executable(onnxc::onnxc IMPORTED GLOBAL)
  set_target_properties(onnxc::onnxc PROPERTIES IMPORTED_LOCATION "${prefix}/bin/onnxc")

  file(GLOB sources "${prefix}/share/onnxc/*.c")
  if(NOT UNIX AND NOT WIN32) # There are neither threads nor files.
    list(FILTER sources INCLUDE REGEX "_(cache|status)\\.c$")
  endif()
  add_library(onnxc-shim STATIC EXCLUDE_FROM_ALL ${sources})
  add_library(onnxc::shim ALIAS onnxc-shim)
  set_target_properties(onnxc-shim PROPERTIES C_STANDARD 99 POSITION_INDEPENDENT_CODE ON)
  target_include_directories(onnxc-shim SYSTEM PUBLIC "${prefix}/include/onnxc")
  # Emscripten's -pthread changes the whole program, so there it is the project's to give.
  if(UNIX AND NOT EMSCRIPTEN)
    target_link_libraries(onnxc-shim PUBLIC -pthread ${CMAKE_DL_LIBS} m)
  endif()
endfunction()

if(NOT TARGET onnxc::onnxc)
  get_filename_component(onnxc_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  _onnxc_add_targets("${onnxc_PREFIX}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/Toolchain.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/AddModel.cmake")
cmake_policy(POP)

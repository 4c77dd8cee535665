cmake_minimum_required(VERSION 3.20)
project(onnxc VERSION 0.5.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Toolchain)
include(Libraries)

add_subdirectory(proto)
add_subdirectory(runtime-support)
add_subdirectory(support)
add_subdirectory(dialects)
add_subdirectory(lowering)
add_subdirectory(codegen)
add_subdirectory(compiler)
add_subdirectory(tools)
add_subdirectory(test)

include(StaticCompiler)
include(Install)

cmake_minimum_required(VERSION 3.20)
project(generate C)

set(MODEL model.onnx CACHE FILEPATH "A decoder with a key-value cache")
set(CONTEXT 2048 CACHE STRING "The most tokens in a text")

find_package(onnxc REQUIRED)
onnxc_add_model(decoder MODEL ${MODEL} STATE auto CONTEXT ${CONTEXT})

add_executable(generate generate.c)
target_compile_definitions(generate PRIVATE CONTEXT=${CONTEXT})
target_link_libraries(generate PRIVATE decoder onnxc::shim)

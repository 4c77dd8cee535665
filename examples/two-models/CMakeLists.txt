cmake_minimum_required(VERSION 3.20)
project(two-models C)

find_package(onnxc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
onnxc_add_model(body MODEL ../digits/digits.onnx OUTPUTS features)
onnxc_add_model(head MODEL ../digits/digits.onnx INPUTS features)

add_executable(two-models main.c)
target_include_directories(two-models PRIVATE ../digits)
target_link_libraries(two-models PRIVATE body head)

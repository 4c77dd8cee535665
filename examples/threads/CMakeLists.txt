cmake_minimum_required(VERSION 3.20)
project(threads C)

# onnxc is a program of this machine's, so it lies outside a cross toolchain's root.
find_package(onnxc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
onnxc_add_model(digits MODEL ../digits/digits.onnx WEIGHTS external)

add_executable(threads main.c)
target_include_directories(threads PRIVATE ../digits)
target_link_libraries(threads PRIVATE digits onnxc::shim)
add_custom_command(TARGET threads POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy
  $<TARGET_PROPERTY:digits,ONNXC_WEIGHTS_FILE> $<TARGET_FILE_DIR:threads>)

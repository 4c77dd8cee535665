cmake_minimum_required(VERSION 3.20)
project(classifier CXX)

set(MODEL resnet18.onnx CACHE FILEPATH "From image[batch, 3, height, width] to logits: see export.py")

find_package(onnxc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
onnxc_add_model(net MODEL ${MODEL} DIM batch=1)

add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE net onnxc::shim)

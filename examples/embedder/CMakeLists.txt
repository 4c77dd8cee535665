cmake_minimum_required(VERSION 3.20)
project(embedder CXX)

set(MODEL model.onnx CACHE FILEPATH "onnx/model.onnx of sentence-transformers/all-MiniLM-L6-v2")

find_package(onnxc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
onnxc_add_model(encoder MODEL ${MODEL} DIM batch_size=1 sequence_length=1..256)

add_executable(embed embed.cpp)
target_compile_features(embed PRIVATE cxx_std_17)
target_link_libraries(embed PRIVATE encoder onnxc::shim)

cmake_minimum_required(VERSION 3.20)
project(cuda-digits C)

find_package(onnxc REQUIRED)
onnxc_add_model(digits MODEL ../digits/digits.onnx GPU sm_75)

# The model needs only the driver. The toolkit is for the program's own memory and stream.
find_package(CUDAToolkit REQUIRED)

add_executable(cuda-digits main.c)
target_include_directories(cuda-digits PRIVATE ../digits)
target_link_libraries(cuda-digits PRIVATE digits CUDA::cudart_static)

# A stand-in for NVIDIA's driver, in a folder of its own so that nothing finds it by accident.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxc-emulation SHARED ${sources})
set_target_properties(onnxc-emulation PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(onnxc-emulation PRIVATE -O2 -fno-semantic-interposition)
target_link_libraries(onnxc-emulation PRIVATE ${CMAKE_DL_LIBS})
target_link_options(onnxc-emulation PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)

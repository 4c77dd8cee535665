# The shim: libonnxc-shim.a for programs, libonnxc-shim.so for the Python package.

find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c)

add_library(onnxc-shim STATIC ${sources})
add_library(onnxc-shim-shared SHARED ${sources})
foreach(target onnxc-shim onnxc-shim-shared)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME onnxc-shim C_STANDARD 99 C_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE -O2)
  target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
endforeach()

find_package(ZLIB REQUIRED)
onnxc_executable(onnxc LINK onnxc-compiler onnxc-shim ZLIB::ZLIB ${CMAKE_DL_LIBS})

# It measures the machine's peaks, whatever the build's optimization.
set_source_files_properties(commands/Roofline.cpp PROPERTIES
  COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

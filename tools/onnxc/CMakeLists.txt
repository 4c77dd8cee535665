onnxc_executable(onnxc LINK onnxc-compiler)

# It measures the machine's peaks, whatever the build's optimization.
set_source_files_properties(Roofline.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

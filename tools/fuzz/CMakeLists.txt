# Configure with -DONNXC_FUZZ=ON to instrument the libraries; docs/development.md has the commands.
onnxc_executable(onnxc-fuzz LINK onnxc-compiler)
set_target_properties(onnxc-fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_options(onnxc-fuzz PRIVATE -fsanitize=fuzzer)

option(ONNXC_FUZZ "Instrument the compiler for libFuzzer" OFF)
if(ONNXC_FUZZ)
  target_compile_options(onnxc-settings INTERFACE -fsanitize=fuzzer-no-link)
  target_link_options(onnxc-settings INTERFACE -fsanitize=fuzzer-no-link)
endif()

find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

onnxc_dialect(Host host)

# Every generated header carries the ABI's text.
set(abi ${PROJECT_SOURCE_DIR}/runtime-support/onnxc_abi.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${abi})
file(READ ${abi} abi_text)
file(CONFIGURE OUTPUT AbiText.inc CONTENT "R\"abi(@abi_text@)abi\"\n" @ONLY)

onnxc_library(onnxc-emit LINK
  onnxc-dialect-onnx onnxc-dialect-schedule onnxc-target lldELF lldCommon)

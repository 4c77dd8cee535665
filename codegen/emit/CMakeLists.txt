find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

# embed_text(OUTPUT files...) joins files of runtime-support/ into one string literal.
function(embed_text output)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/runtime-support/)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(file IN LISTS ARGN)
    file(READ ${file} part)
    string(APPEND text "${part}")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "R\"text(@text@)text\"\n" @ONLY)
endfunction()

# Every header carries the ABI's text. For a GPU, a .cu carries the shim's source and a .so its code.
embed_text(AbiText.inc onnxc_abi.h)
embed_text(CudaDeclarations.inc onnxc_cuda.h)
embed_text(CudaDefinitions.inc
  onnxc_checksum.h onnxc_cuda_state.h onnxc_cuda_driver.c onnxc_cuda_handle.c onnxc_cuda_graphs.c
  onnxc_cuda_run.c onnxc_cuda_boxes.c)
add_custom_command(OUTPUT ShimArchive.inc
  COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:onnxc-shim> -DOUTPUT=ShimArchive.inc
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFile.cmake
  DEPENDS onnxc-shim)
set_property(SOURCE interface/Shim.cpp PROPERTY OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/ShimArchive.inc)

onnxc_library(onnxc-emit LINK
  onnxc-dialect-host onnxc-dialect-onnx onnxc-dialect-schedule onnxc-target lldCOFF lldELF lldMachO lldCommon)

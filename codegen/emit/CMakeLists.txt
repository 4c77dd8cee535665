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

# An ES module is the loader's text. A .wasm is linked with a small C library.
# These become one ES module, so they share their names without imports.
embed_text(Loader.inc
  web/loader/abi.mjs web/loader/heap.mjs web/loader/port.mjs web/loader/state.mjs
  web/loader/model.mjs web/loader/load.mjs)
embed_text(LoaderTypes.inc web/types.d.mts)
set(libc ${PROJECT_SOURCE_DIR}/runtime-support/web/libc.c)
add_custom_command(OUTPUT WasmLibc.inc
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang --target=wasm32 -mcpu=mvp -ffreestanding -Os -Wall -Wextra
          -I${PROJECT_SOURCE_DIR}/runtime-support -c ${libc} -o WasmLibc.o
  COMMAND ${CMAKE_COMMAND} -DINPUT=WasmLibc.o -DOUTPUT=WasmLibc.inc
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFile.cmake
  DEPENDS ${libc} ${PROJECT_SOURCE_DIR}/runtime-support/onnxc_abi.h)
set_property(SOURCE web/Wasm.cpp PROPERTY OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/WasmLibc.inc)

onnxc_library(onnxc-emit LINK
  onnxc-dialect-host onnxc-dialect-onnx onnxc-dialect-schedule onnxc-target
  lldCOFF lldELF lldMachO lldWasm lldCommon)

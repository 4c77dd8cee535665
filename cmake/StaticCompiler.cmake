# The target onnxc-static: the same objects as onnxc, with every library but libc linked in.
#
# It names archives by their files, since the targets would bring in the shared MLIR and LLVM.

get_property(own GLOBAL PROPERTY ONNXC_LIBRARIES)
list(APPEND own onnx onnxc-messages onnxc-shim)
list(TRANSFORM own REPLACE .+ "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)

# lld takes from each archive only what is needed, in whatever order they come.
file(GLOB llvm ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a
  ${LLVM_LIBRARY_DIR}/liblld*.a)

# The lld within onnxc sets up every back end, knows of Polly for an LTO that it never does, and of
# libxml2 for Windows' manifests. These functions keep out what is not used.
set(merger _ZN4llvm16windows_manifest21WindowsManifestMerger)
set(empty)
foreach(symbol _Z18getPollyPluginInfov _ZN4llvm16windows_manifest11isAvailableEv ${merger}C1Ev
    ${merger}D1Ev ${merger}17getMergedManifestEv ${merger}5mergeENS_15MemoryBufferRefE)
  string(APPEND empty "void ${symbol}(void) { __builtin_trap(); }\n")
endforeach()
set(unused ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused X86 AArch64 ARM RISCV WebAssembly NVPTX)
foreach(back_end ${unused})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    string(APPEND empty "void LLVMInitialize${back_end}${part}(void) {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT UnusedBackEnds.c CONTENT "${empty}")

add_executable(onnxc-static EXCLUDE_FROM_ALL
  $<TARGET_OBJECTS:onnxc> ${PROJECT_BINARY_DIR}/UnusedBackEnds.c)
set_target_properties(onnxc-static PROPERTIES LINKER_LANGUAGE CXX)
add_dependencies(onnxc-static onnxc)
target_link_libraries(onnxc-static PRIVATE ${archives} ${llvm}
  -l:libprotobuf-lite.a -l:libz.a -l:libzstd.a ${CMAKE_DL_LIBS})
target_link_options(onnxc-static PRIVATE
  -pthread -static-libstdc++ -static-libgcc LINKER:--gc-sections,--strip-all)

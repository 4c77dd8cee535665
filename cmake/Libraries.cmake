# onnxc_library, onnxc_executable and onnxc_tablegen: how the folders declare what they build.

add_library(onnxc-settings INTERFACE)
target_include_directories(onnxc-settings INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(onnxc-settings SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR} ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_options(onnxc-settings INTERFACE ${ONNXC_OPTIMIZE})
target_link_libraries(onnxc-settings INTERFACE MLIR LLVM)

# One precompiled header for all libraries. It holds no header of the project, so it is built once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(onnxc-precompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(onnxc-precompiled PRIVATE onnxc-settings)
target_precompile_headers(onnxc-precompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/DialectResourceBlobManager.h>
  <mlir/IR/IRMapping.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>
  <map> <numeric> <set>)

add_custom_target(onnxc-generated)

function(onnxc_configure_target name)
  target_link_libraries(${name} PUBLIC onnxc-settings ${ARGN})
  target_precompile_headers(${name} REUSE_FROM onnxc-precompiled)
  add_dependencies(${name} onnxc-generated)
endfunction()

# onnxc_library(NAME [LINK libraries...]) builds every .cpp file in and below the current folder.
function(onnxc_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  set_property(GLOBAL APPEND PROPERTY ONNXC_LIBRARIES ${name})
  onnxc_configure_target(${name} ${ARG_LINK})
endfunction()

# onnxc_executable(NAME [LINK libraries...]) does the same for a program.
function(onnxc_executable name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  onnxc_configure_target(${name} ${ARG_LINK})
endfunction()

# onnxc_tablegen(FILE.td OUTPUT flags...) runs mlir-tblgen. OUTPUT is included by the folder's path.
function(onnxc_tablegen source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${path}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${includes} -I${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source} DEPFILE ${path}.d)
  file(RELATIVE_PATH target ${PROJECT_BINARY_DIR} ${path})
  string(MAKE_C_IDENTIFIER ${target} target)
  add_custom_target(${target} DEPENDS ${path})
  add_dependencies(onnxc-generated ${target})
endfunction()

# onnxc_dialect(STEM NAME) generates the dialect and op classes of STEM.td.
function(onnxc_dialect stem name)
  onnxc_tablegen(${stem}.td ${stem}Dialect.h.inc -gen-dialect-decls -dialect=${name})
  onnxc_tablegen(${stem}.td ${stem}Dialect.cpp.inc -gen-dialect-defs -dialect=${name})
  onnxc_tablegen(${stem}.td ${stem}Ops.h.inc -gen-op-decls)
  onnxc_tablegen(${stem}.td ${stem}Ops.cpp.inc -gen-op-defs)
endfunction()

# onnxc_configuration(NAME) generates a back end's dialect, enums and attributes from Config.td.
function(onnxc_configuration name)
  onnxc_tablegen(Config.td ConfigDialect.h.inc -gen-dialect-decls -dialect=${name})
  onnxc_tablegen(Config.td ConfigDialect.cpp.inc -gen-dialect-defs -dialect=${name})
  onnxc_tablegen(Config.td ConfigEnums.h.inc -gen-enum-decls)
  onnxc_tablegen(Config.td ConfigEnums.cpp.inc -gen-enum-defs)
  onnxc_tablegen(Config.td ConfigAttributes.h.inc -gen-attrdef-decls)
  onnxc_tablegen(Config.td ConfigAttributes.cpp.inc -gen-attrdef-defs)
endfunction()

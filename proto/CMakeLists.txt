# libonnx, built from the sources that the `onnx` Python package carries.

find_package(Protobuf REQUIRED)
execute_process(
  COMMAND ${Python3_EXECUTABLE} -c
    "import importlib.metadata as m; d = m.distribution('onnx'); print(d.locate_file('').resolve(), d.version, sep=';')"
  OUTPUT_VARIABLE package OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
list(GET package 0 site)
list(GET package 1 ONNX_VERSION)

string(REPLACE . ";" parts ${ONNX_VERSION})
list(GET parts 0 ONNX_VERSION_MAJOR)
list(GET parts 1 ONNX_VERSION_MINOR)
list(GET parts 2 ONNX_VERSION_PATCH)
configure_file(${site}/onnx/common/version.h.in onnx/common/version.h @ONLY)

set(messages onnx-ml onnx-data onnx-operators-ml)
foreach(name ${messages})
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/onnx/${name}.pb)
  add_custom_command(OUTPUT ${stem}.cc ${stem}.h
    COMMAND protobuf::protoc -I${site} --cpp_out=${CMAKE_CURRENT_BINARY_DIR} onnx/${name}.proto
    DEPENDS ${site}/onnx/${name}.proto)
  list(APPEND generated ${stem}.cc)
endforeach()

file(GLOB_RECURSE sources
  ${site}/onnx/defs/*.cc ${site}/onnx/inliner/*.cc ${site}/onnx/shape_inference/*.cc
  ${site}/onnx/common/*.cc ${site}/onnx/version_converter/*.cc)
add_library(onnx STATIC ${generated} ${sources} ${site}/onnx/checker.cc)
target_include_directories(onnx SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR} ${site})
target_compile_options(onnx PRIVATE -w ${ONNXC_OPTIMIZE})
target_compile_definitions(onnx PRIVATE __ONNX_NO_DOC_STRINGS)
target_compile_definitions(onnx PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO=1)
target_precompile_headers(onnx PRIVATE <onnx/defs/schema.h> <onnx/defs/function.h>)
target_link_libraries(onnx PUBLIC protobuf::libprotobuf-lite)

# The project's own messages.
set(stem ${CMAKE_CURRENT_BINARY_DIR}/calibration.pb)
add_custom_command(OUTPUT ${stem}.cc ${stem}.h
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} --cpp_out=${PROJECT_BINARY_DIR} proto/calibration.proto
  DEPENDS calibration.proto)
add_library(onnxc-messages STATIC ${stem}.cc)
target_include_directories(onnxc-messages SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_compile_options(onnxc-messages PRIVATE -w ${ONNXC_OPTIMIZE})
target_link_libraries(onnxc-messages PUBLIC protobuf::libprotobuf-lite)

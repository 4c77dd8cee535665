onnxc_library(onnxc-dialect-onnx LINK onnxc-dialect-nn onnx)

# Schemas.def lists every version of every operator that libonnx's headers declare.
get_target_property(folders onnx INTERFACE_INCLUDE_DIRECTORIES)
list(GET folders -1 site)
file(GLOB headers ${site}/onnx/defs/operator_sets*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
foreach(header ${headers})
  file(READ ${header} text)
  string(REPLACE "PREVIEW_OPERATOR_SET_SCHEMA_CLASS_NAME(" "OPERATOR_SET_SCHEMA_CLASS_NAME(OnnxPreview, "
    text "${text}")
  string(REGEX MATCHALL "class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME\\([^)]*\\)" found "${text}")
  list(APPEND schemas ${found})
endforeach()
list(REMOVE_DUPLICATES schemas)
list(TRANSFORM schemas REPLACE "^[^(]+" SCHEMA)
list(JOIN schemas "\n" schemas)
file(CONFIGURE OUTPUT Schemas.def CONTENT "${schemas}\n")

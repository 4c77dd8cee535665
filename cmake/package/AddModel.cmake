# onnxc_add_model(<target> MODEL <file> ...) compiles a model into a static library: docs/cmake.md.

function(onnxc_add_model target)
  # Each keyword is the flag of that name. DIM, SHAPE and STATE repeat theirs.
  set(single CONTEXT CACHE NAME TARGET GPU LAYOUT IO_LAYOUT PRECISION IO_TYPE QUANTIZE
    CALIBRATION TUNING WEIGHTS)
  set(joined CPU FEATURES INPUTS OUTPUTS)
  set(repeated DIM SHAPE STATE)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "MODEL;${single}" "OPTIONS;${joined};${repeated}")
  if(ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "onnxc_add_model: '${ARG_UNPARSED_ARGUMENTS}' follows no keyword. "
      "Put flags for onnxc after OPTIONS.")
  elseif(NOT ARG_MODEL)
    message(FATAL_ERROR "onnxc_add_model: ${target} needs MODEL and the path of a model.")
  endif()

  set(inputs)
  foreach(file ARG_MODEL ARG_CALIBRATION ARG_TUNING)
    if(${file})
      get_filename_component(${file} "${${file}}" ABSOLUTE)
      list(APPEND inputs "${${file}}")
    endif()
  endforeach()
  if(NOT ARG_NAME)
    string(MAKE_C_IDENTIFIER "${target}" ARG_NAME)
  endif()
  if(NOT ARG_OPTIONS MATCHES "--target")
    _onnxc_follow_toolchain(ARG)
  endif()

  set(flags)
  foreach(keyword ${single} ${joined} ${repeated})
    string(TOLOWER "--${keyword}" flag)
    string(REPLACE _ - flag "${flag}")
    if(keyword IN_LIST joined)
      list(JOIN ARG_${keyword} , ARG_${keyword})
    endif()
    foreach(value IN LISTS ARG_${keyword})
      list(APPEND flags "${flag}=${value}")
    endforeach()
  endforeach()
  list(APPEND flags ${ARG_OPTIONS})

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/onnxc-models/${target}")
  set(stem "${folder}/${ARG_NAME}")
  set(outputs "${stem}.o" "${stem}.h")
  if(flags MATCHES "--weights[=;]external")
    list(APPEND outputs "${stem}.safetensors")
  endif()
  # Make does not notice a changed command, but it does notice this file.
  file(GENERATE OUTPUT "${stem}.flags" CONTENT "${ARG_MODEL};${flags}\n")
  add_custom_command(OUTPUT ${outputs}
    COMMAND onnxc::onnxc "${ARG_MODEL}" -o "${stem}.o" --depfile "${stem}.d" ${flags}
    DEPENDS ${inputs} "${stem}.flags" "$<TARGET_FILE:onnxc::onnxc>"
    DEPFILE "${stem}.d"
    COMMENT "Compiling the model ${target}"
    VERBATIM)

  add_library(${target} STATIC "${stem}.o" "${stem}.h")
  set_target_properties(${target} PROPERTIES
    LINKER_LANGUAGE C ONNXC_WEIGHTS_FILE "${stem}.safetensors")
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  if(flags MATCHES "--gpu")
    target_link_libraries(${target} INTERFACE onnxc::shim)
  else()
    _onnxc_math_library(math)
    target_link_libraries(${target} INTERFACE ${math})
  endif()
endfunction()

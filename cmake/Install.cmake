# What `cmake --install` and the wheel hold. The build folder has the same layout, so it serves too.

include(CMakePackageConfigHelpers)

set(shim ${PROJECT_SOURCE_DIR}/runtime-support)
file(GLOB headers CONFIGURE_DEPENDS ${shim}/*.h)
file(GLOB sources CONFIGURE_DEPENDS ${shim}/*.c)
file(GLOB modules CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/package/*.cmake)

function(onnxc_provide folder)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/${folder})
  file(COPY ${ARGN} DESTINATION ${PROJECT_BINARY_DIR}/${folder})
  install(FILES ${ARGN} DESTINATION ${folder})
endfunction()

set(version ${PROJECT_BINARY_DIR}/package/onnxcConfigVersion.cmake)
set(pkgconfig ${PROJECT_BINARY_DIR}/package/onnxc.pc)
write_basic_package_version_file(${version} COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
configure_file(${CMAKE_CURRENT_LIST_DIR}/package/onnxc.pc.in ${pkgconfig} @ONLY)

onnxc_provide(include/onnxc ${headers})
onnxc_provide(share/onnxc ${sources})
onnxc_provide(lib/cmake/onnxc ${modules} ${version})
onnxc_provide(lib/pkgconfig ${pkgconfig})
install(DIRECTORY examples DESTINATION share/onnxc PATTERN build EXCLUDE PATTERN target EXCLUDE)
install(DIRECTORY tools/rust DESTINATION share/onnxc/tools PATTERN target EXCLUDE)
install(TARGETS onnxc-shim onnxc-shim-shared DESTINATION lib)

set_target_properties(onnxc PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS onnxc DESTINATION bin)
install(PROGRAMS $<TARGET_FILE:onnxc-static> DESTINATION bin RENAME onnxc
  COMPONENT static EXCLUDE_FROM_ALL)

onnxc_dialect(Schedule schedule)
onnxc_tablegen(Schedule.td ScheduleAttributes.h.inc -gen-attrdef-decls -attrdefs-dialect=schedule)
onnxc_tablegen(Schedule.td ScheduleAttributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=schedule)
onnxc_library(onnxc-dialect-schedule LINK onnxc-dialect-cuda)

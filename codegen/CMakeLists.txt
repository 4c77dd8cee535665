add_subdirectory(target)
add_subdirectory(cpu)
add_subdirectory(schedule)
add_subdirectory(emit)

add_subdirectory(target)

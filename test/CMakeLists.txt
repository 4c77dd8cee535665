# `lit build/test` runs the tests; the file below tells it where things are.
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_subdirectory(gpu/emulation)

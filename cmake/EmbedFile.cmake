# cmake -DINPUT=FILE -DOUTPUT=FILE.inc -P EmbedFile.cmake writes a file's bytes as a list for C++.

file(READ ${INPUT} bytes HEX)
string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
file(WRITE ${OUTPUT} "${bytes}\n")

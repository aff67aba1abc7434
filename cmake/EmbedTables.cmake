# cmake -DFOLDER=cores -DOUTPUT=tables.c -P EmbedTables.cmake: writes the files of FOLDER as C strings.
file(GLOB tables RELATIVE ${FOLDER} ${FOLDER}/*.core ${FOLDER}/*.classes)
set(source "#include \"model/core.h\"\n\nconst struct embedded_table embedded_tables[] = {\n")
foreach(table ${tables})
  file(READ ${FOLDER}/${table} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND source "    { \"${table}\", \"${bytes}\" },\n")
endforeach()
file(WRITE ${OUTPUT} "${source}    { NULL, NULL },\n};\n")

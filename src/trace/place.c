#include "trace/place.h"

void write_packet_place(struct writer *writer, uint64_t file_offset, const uint8_t *bytes, uint64_t size)
{
    enum { OFFSET_COLUMNS = 10 };
    char text[LONGEST_NUMBER];
    write_right(writer, text, format_hex(text, file_offset), OFFSET_COLUMNS);
    write_char(writer, ':');
    ptrdiff_t shown = (ptrdiff_t)MIN(size, SHOWN_PACKET_BYTES);
    for (ptrdiff_t i = 0; i < shown; i++) {
        write_string(writer, bytes[i] < 16 ? " 0" : " ");
        write_hex(writer, bytes[i]);
    }
    write_char(writer, size > SHOWN_PACKET_BYTES ? '+' : ' ');
    write_spaces(writer, 3 * (SHOWN_PACKET_BYTES - shown) + 1);
}

#include "model/lines.h"

#include <string.h>

struct lines lines_of(const char *text, size_t size)
{
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return (struct lines){ .next = text + mark, .end = text + size };
}

bool lines_next(struct lines *lines)
{
    const char *at = lines->next;
    if (at == lines->end)
        return false;
    while (at < lines->end && *at != '\n' && *at != '\r')
        at++;
    lines->text = lines->next;
    lines->length = (size_t)(at - lines->text);
    lines->number++;
    at += at < lines->end && *at == '\r';
    at += at < lines->end && *at == '\n';
    lines->next = at;
    return true;
}

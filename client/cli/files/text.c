#include "client/cli/files/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/quantity.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The room is only reserved: what a short pipe leaves untouched costs nothing. */
int text_read(int fd, int64_t most_bytes, char **text, size_t *bytes, struct error *error)
{
    struct stat file = {0};
    bool too_long = fstat(fd, &file) == 0 && file.st_size > most_bytes;
    size_t room = too_long ? 0 : (size_t)(S_ISREG(file.st_mode) ? file.st_size : most_bytes) + 1;
    ssize_t got = (*text = malloc(room + 1)) ? io_read_all(fd, *text, room) : -1;
    if (got < 0)
        return error_from_errno(error, "cannot read it");
    (*text)[ *bytes = (size_t)got] = '\0';
    return *bytes < room
               ? 0
               : error_set(error, -E2BIG, "it is past the limit of %s", quantity_bytes_text(most_bytes).text);
}

int text_start(const char *text, size_t bytes, struct error *error)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (memchr(text, '\0', bytes))
        return error_set(error, -EINVAL, "it is binary, or UTF-16; save it as text in UTF-8");
    return bytes >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? (int)mark : 0;
}

#include "client/cli/picture/png_file.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/io.h"

#define SIGNATURE "\x89PNG\r\n\x1a\n"
#define TRUE_COLOUR 2
#define NO_FILTER 0

/* Returns as io_write_all() does. */
static int put_chunk(int fd, const char *type, const void *data, size_t bytes)
{
    uint32_t length = htonl((uint32_t)bytes);
    uint32_t check = htonl((uint32_t)crc32(crc32(0, (const Bytef *)type, 4), data, (uInt)bytes));
    if (io_write_all(fd, &length, 4) < 0 || io_write_all(fd, type, 4) < 0 ||
        io_write_all(fd, data, bytes) < 0)
        return -1;
    return io_write_all(fd, &check, 4);
}

/* A row is its filter, and then red, green and blue for each pixel. */
static void copy_rows(cairo_surface_t *surface, int width, int height, unsigned char *to)
{
    const unsigned char *row = cairo_image_surface_get_data(surface);
    for (int y = 0; y < height; y++, row += cairo_image_surface_get_stride(surface)) {
        const uint32_t *pixels = (const void *)row;
        *to++ = NO_FILTER;
        for (int x = 0; x < width; x++) {
            *to++ = (unsigned char)(pixels[x] >> 16);
            *to++ = (unsigned char)(pixels[x] >> 8);
            *to++ = (unsigned char)pixels[x];
        }
    }
}

static int put_file(int fd, int width, int height, const void *packed, size_t bytes, struct error *error)
{
    struct __attribute__((packed)) {
        uint32_t width, height;
        uint8_t bits, colour, compression, filtering, interlacing;
    } header = {htonl((uint32_t)width), htonl((uint32_t)height), 8, TRUE_COLOUR};
    if (io_write_all(fd, SIGNATURE, strlen(SIGNATURE)) == 0 &&
        put_chunk(fd, "IHDR", &header, sizeof header) == 0 && put_chunk(fd, "IDAT", packed, bytes) == 0 &&
        put_chunk(fd, "IEND", "", 0) == 0)
        return 0;
    int number = errno;
    return error_set(error, -number, "%s", strerror(number));
}

int png_file_write(cairo_surface_t *surface, int fd, struct error *error)
{
    int width = cairo_image_surface_get_width(surface), height = cairo_image_surface_get_height(surface);
    uLong bytes = (uLong)height * (1 + 3 * (uLong)width), packed_bytes = compressBound(bytes);
    unsigned char *rows = malloc(bytes + packed_bytes);
    if (!rows)
        return error_out_of_memory(error);
    cairo_surface_flush(surface);
    copy_rows(surface, width, height, rows);
    int status = compress2(rows + bytes, &packed_bytes, rows, bytes, Z_BEST_SPEED) == Z_OK
                     ? put_file(fd, width, height, rows + bytes, packed_bytes, error)
                     : error_out_of_memory(error);
    free(rows);
    return status;
}

/* A SIGPROC filterbank: a header of keys and values, then items of [polarization][frequency]. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/common/utc.h"
#include "client/cli/out/writers.h"

#define HEADER_BYTES 255 /* what put_header() comes to, whatever the values */
#define FILTERBANK_DATA 1

struct filterbank {
    int32_t bits, ifs, channels;
    double first_hz, step_hz, step_s;
};

/* ---- The header ---- */

struct header {
    char bytes[HEADER_BYTES];
    size_t used;
};

static void put_bytes(struct header *header, const void *value, size_t bytes)
{
    assert(header->used + bytes <= sizeof header->bytes);
    memcpy(header->bytes + header->used, value, bytes);
    header->used += bytes;
}

static void put_text(struct header *header, const char *text)
{
    put_bytes(header, &(int32_t){(int32_t)strlen(text)}, sizeof(int32_t));
    put_bytes(header, text, strlen(text));
}

static void put_whole(struct header *header, const char *key, int32_t value)
{
    put_text(header, key);
    put_bytes(header, &value, sizeof value);
}

static void put_real(struct header *header, const char *key, double value)
{
    put_text(header, key);
    put_bytes(header, &value, sizeof value);
}

static int put_header(const struct output *output, struct error *error)
{
    const struct filterbank *bank = output->state;
    int64_t first = output->first_item + legs_skipped(output->legs, output->first_item);
    int64_t utc_ns = utc_after(output->input->first_utc_ns, (long double)first * bank->step_s);
    struct header header = {0};
    put_text(&header, "HEADER_START");
    put_text(&header, "source_name");
    put_text(&header, "unknown");
    put_whole(&header, "telescope_id", 0);
    put_whole(&header, "machine_id", 0);
    put_whole(&header, "data_type", FILTERBANK_DATA);
    put_real(&header, "src_raj", 0);
    put_real(&header, "src_dej", 0);
    put_whole(&header, "nchans", bank->channels);
    put_whole(&header, "nbits", bank->bits);
    put_whole(&header, "nifs", bank->ifs);
    put_real(&header, "tsamp", bank->step_s);
    put_real(&header, "tstart", utc_ns ? utc_mjd(utc_ns) : 0);
    put_real(&header, "fch1", bank->first_hz / 1e6);
    put_real(&header, "foff", bank->step_hz / 1e6);
    put_text(&header, "HEADER_END");
    assert(header.used == HEADER_BYTES);
    return writer_put(output->file.fd, header.bytes, header.used, error);
}

/* ---- What it says ---- */

static bool is_frequency(const struct output *output, int axis)
{
    return axis >= 0 && strcmp(writer_axis(output, axis)->unit, "Hz") == 0;
}

bool fil_has_spectra(const struct output *output)
{
    for (int axis = 0; axis < output->port->rank; axis++)
        if (is_frequency(output, axis) || strcmp(writer_axis(output, axis)->name, "freq") == 0)
            return true;
    return false;
}

/* Adds an axis of frequencies before those that the bank has. Each of its steps must span all of theirs. */
static int add_axis(const struct output *output, int axis, struct filterbank *bank, struct error *error)
{
    int64_t length = writer_axis(output, axis)->length;
    double *hz = writer_coordinates(output, axis);
    if (!hz)
        return error_out_of_memory(error);
    if (bank->channels == 1 && length > 1)
        bank->step_hz = (hz[length - 1] - hz[0]) / (double)(length - 1);
    bool is_even = length == 1 || bank->step_hz != 0;
    for (int64_t i = 0; i < length; i++)
        is_even &=
            fabs(hz[i] - hz[0] - (double)(i * bank->channels) * bank->step_hz) <= 1e-3 * fabs(bank->step_hz);
    bank->first_hz += hz[0];
    bank->channels *= (int32_t)length;
    free(hz);
    return is_even ? 0
                   : error_set(error, -EINVAL, "its frequencies must be in even steps, and these are not");
}

/* The last axis is of frequencies. So may the one before it be, if each of its channels has been split. */
static int describe_axes(const struct output *output, struct filterbank *bank, struct error *error)
{
    int axis = output->port->rank - 1;
    if (!is_frequency(output, axis) || output->port->searched_rank)
        return error_set(error, -EINVAL, "an item's last axis must be of frequencies in Hz%s",
                         output->input_port->rate > 0 ? "" : "; give --rate");
    for (bank->channels = 1; is_frequency(output, axis); axis--) {
        if (strcmp(writer_axis(output, axis)->name, "shift") == 0)
            return error_set(error, -EINVAL, "a list of shifts is no axis of frequencies; use 'tune'");
        if (add_axis(output, axis, bank, error) < 0)
            return error->code;
    }
    bank->ifs = (int32_t)(writer_cells(output) / bank->channels);
    return 0;
}

static int fil_begin(struct output *output, struct error *error)
{
    const struct gpudsp_port *port = output->port;
    const struct input *input = output->input;
    struct filterbank *bank = writer_allocate(output, sizeof *bank, error);
    if (!bank)
        return error->code;
    if (writer_is_complex(output))
        return error_set(error, -EINVAL, "it holds power, not complex values; end the chain with 'power'");
    if (strcmp(port->format, "rf32_le") != 0 && strcmp(port->format, "ru16_le") != 0 &&
        strcmp(port->format, "ru8") != 0)
        return error_set(error, -EINVAL, "it cannot hold %s; SIGPROC takes rf32, ru16 or ru8", port->format);
    if (describe_axes(output, bank, error) < 0)
        return error->code;
    bank->bits = format_bits(name_format(port->format));
    /* One spectrum of the whole input lasts as long as that. */
    if (port->rate > 0)
        bank->step_s = 1 / port->rate;
    else if (output->input_port->rate > 0 && input->length >= 0)
        bank->step_s = (double)input_items(input, input->length) / output->input_port->rate;
    else
        return error_set(error, -EINVAL,
                         "it needs the time from one spectrum to the next; give average= or count= a number");
    output->stored_as = "SIGPROC";
    return output->part ? 0 : put_header(output, error);
}

/* Of several parts, the last to finish writes the header. */
static int fil_finish(struct output *output, struct error *error)
{
    if (!output->part)
        return 0;
    lseek(output->file.fd, 0, SEEK_SET);
    return put_header(output, error);
}

const struct writer fil_writer = {.begin = fil_begin, .finish = fil_finish, .header_bytes = HEADER_BYTES};

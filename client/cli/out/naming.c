/* An output's name may say more than its kind, and a later run would believe it. */
#include <math.h>

#include "client/cli/common/say.h"
#include "client/cli/common/utc.h"
#include "client/cli/files/hints.h"
#include "client/cli/out/writers.h"

static void warn_of_hints(const struct output *output)
{
    const struct gpudsp_port *port = output->port;
    struct hints hints = hints_from_name(output->path);
    int64_t utc_ns = output->input->first_utc_ns;
    if (hints.rate_hz > 0 && port->rate > 0 && fabs(hints.rate_hz - port->rate) > 1e-6 * port->rate)
        say_warning("the name of %s says a rate of %.12g Hz, but it has %.12g Hz", output->path,
                    hints.rate_hz, port->rate);
    if (hints.center_hz > 0 && writer_is_complex(output) && port->center != 0 &&
        fabs(hints.center_hz - port->center) >= 1)
        say_warning("the name of %s says a centre of %.12g Hz, but it has %.12g Hz", output->path,
                    hints.center_hz, port->center);
    if (hints.utc_ns && utc_ns && output->input->first_item && llabs(hints.utc_ns - utc_ns) >= SECOND_NS)
        say_warning("the name of %s says that it starts at %s, but it does at %s", output->path,
                    utc_text(hints.utc_ns).text, utc_text(utc_ns).text);
    if (hints.format && !name_file_type(output->path)->format &&
        !name_same_format(hints.format, port->format))
        say_warning("the name of %s says %s, but it has %s", output->path, hints.format, port->format);
}

void naming_settle(struct output *output)
{
    bool speaks = (!output->slice || output->slice->index == 0) && output->first_item == 0;
    if (name_is_instrument(output->kind) && (output->kind != FILE_FILTERBANK || !fil_has_spectra(output))) {
        if (speaks)
            say_warning("%s gets raw samples, with no header: %s", output->path,
                        output->kind == FILE_FILTERBANK ? "a SIGPROC file holds spectra, and these are none"
                                                        : "such files can be read, but not written");
        output->kind = FILE_RAW;
    } else if (output->kind == FILE_FILTERBANK && speaks && output->has_default_format) {
        say_warning("%s gets a SIGPROC header, where gpudsp once wrote raw samples; --out-format rf32 says "
                    "that this is meant",
                    output->path);
    }
    if (speaks && output->kind != FILE_CSV && output->kind != FILE_PNG && output->kind != FILE_FILTERBANK)
        warn_of_hints(output);
}

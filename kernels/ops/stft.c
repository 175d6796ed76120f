#include "kernels/ops/framing.h"

static int stft_lower(struct lowering *lowering)
{
    struct reach frames;
    struct coefficients window;
    const char *window_text;
    int64_t points;
    int unscaled;
    if (framing_read(lowering, MOST_FFT_SIZE, true, &frames) < 0 ||
        arg_choice(lowering, "scaling", (const char *const[]){"spectrum", "none", NULL}, &unscaled) < 0 ||
        framing_read_points(lowering, frame_size(frames), &points) < 0 ||
        framing_window(lowering, frame_size(frames), &window) < 0 ||
        (!unscaled && framing_normalize(lowering, &window) < 0) ||
        framing_append_spectrum(lowering, frames, framing_spectrum(lowering, points, true), &window) < 0 ||
        arg_text(lowering, "window", &window_text) < 0)
        return lowering->error->code;
    struct framing *framing = &lowering->signal.axes[lowering->made_axis].label.framing;
    *framing =
        (struct framing){window.count, frames.step, .is_centred = frames.first < 0, .is_scaled = !unscaled};
    return listing_add_text(lowering->listing, window_text, &framing->window, lowering->error);
}

static const struct op_param stft_params[] = {
    {"size", "N|SECONDS", NULL, "items in a frame"},
    {"hop", "N|SECONDS", NULL, "items from one frame to the next; by default, half of size"},
    {"window", "WINDOW", "hann", WINDOW_HELP},
    {"center", "true|false", "false", "pad each end with size//2 zeros"},
    {"scaling", "spectrum|none", "spectrum", "divide by the window's sum, or don't"},
    DETREND_PARAM,
    NFFT_PARAM,
    NAME_PARAM("freq"),
    {0},
};

const struct op op_stft = {
    .name = "stft",
    .summary = "Short-time Fourier transform, in ascending frequency",
    .definition = "S.stft(x, nperseg=size, noverlap=size-hop, boundary=None, padded=False), time first",
    .example = "stft size=1024 hop=256",
    .params = stft_params,
    .lower = stft_lower,
};

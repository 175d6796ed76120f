#include "kernels/ops/synonyms.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"

static const struct {
    const char *theirs, *ours;
} synonyms[] = {
    {" abs absolute envelope ", "'magnitude'"},
    {" square ", "'power'"},
    {" conjugate ", "'conj'"},
    {" phase ", "'angle'"},
    {" sqrt exp log log10 sin cos tanh arctan2 sign floor round minimum maximum clip where isnan add "
     "multiply ",
     "a formula, as in 'expr sqrt(abs(x))'"},
    {" welch periodogram ", "'psd'"},
    {" spectrogram specgram ", "'stft', or 'psd' with average=1"},
    {" rfft ", "'fft', which gives one side for real input"},
    {" irfft ", "'ifft'"},
    {" fftshift ", "'fft' with shift=true"},
    {" lfilter convolve fftconvolve oaconvolve firwin filter lowpass highpass bandpass ", "'fir'"},
    {" sosfilt sosfiltfilt filtfilt butter ", "'iir'"},
    {" resample_poly upfirdn ", "'resample'"},
    {" diff ", "'fir taps=1,-1'"},
    {" roll ", "'delay'"},
    {" reshape ", "'frame'"},
    {" mean average sum max min median std ", "'integrate' along time, or 'reduce' along an axis"},
    {" medfilt median_filter uniform_filter uniform_filter1d maximum_filter minimum_filter moving_average "
     "rolling ",
     "'moving'"},
    {" detrend dc_blocker ", "'dc_block', or detrend= in 'stft' and 'psd'"},
    {" iirnotch notch ", "'iir type=notch'"},
    {" rrc root_raised_cosine ", "'fir shape=rrc'"},
    {" ddc freq_xlating_fir_filter ", "'tune'"},
    {" dedisperse beamform ", "'delay_sum'"},
    {" gcc_phat ", "'xcorr weight=phat'"},
    {" take ", "'select'"},
    {" dot matmul einsum ", "'mix'"},
    {" cov ", "'covariance'"},
    {" find_peaks argmax ", "'peaks'"},
    {" csd coherence ", "'stft' of each input, and then 'expr x * conj(other) | integrate count=all'"},
};

const char *synonym_for(const char *name)
{
    char word[32];
    if (snprintf(word, sizeof word, " %s ", name) >= (int)sizeof word)
        return NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(synonyms); i++)
        if (strstr(synonyms[i].theirs, word))
            return synonyms[i].ours;
    return NULL;
}

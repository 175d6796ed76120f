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
    {" mean average sum max min ", "'integrate' along time, or 'reduce' along an axis"},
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

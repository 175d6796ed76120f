"""What `mix`, `mel` and `covariance` promise beyond their values."""

import numpy as np
import pytest
from binding import Error
from operators.matrices import mel_weights
from reference import assert_matches, assert_same_bits
from signals import noise

ARRAYS = {"w": np.ones((2, 3)), "sets": np.ones((2, 3, 5))}
CORRELATOR = "channelize size=2048 depth=8 | covariance axis=channel | integrate count=128"


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("mix weights=1,2", "weights have 2 columns, but the axis 'channel' has 3"),
        ("mix weights=@w axis=chanel", "did you mean 'channel'"),
        ("mix weights=@w name=a-b", "a name is up to"),
        ("mix weights=@sets", "need per=AXIS"),
        ("mix weights=@sets per=channel", "per must name another axis"),
        ("fft size=8 | mix weights=@w axis=channel per=freq", r"must be \[outputs, inputs, freq\]"),
        ("fft size=6 | mix weights=@sets axis=channel per=freq", "have 5 sets, but the axis 'freq' has 4"),
        ("frame size=200k | mix weights=1:200k:1", "past the limit of 131072 for mixing"),
        ("mel bands=4", "no axis 'freq'"),
        ("shift freq=1k | fft size=8 | mel bands=4", "one-sided spectrum"),
        ("fft axis=channel | mel bands=4", "not in hertz"),
        ("fft size=8 | mel bands=5000", "bands"),
        ("fft size=65536 | mel bands=1000", "past the limit of 16777216 weights"),
        ("fft size=8 | mel bands=4 fmax=9k", "fmax is past 8 kHz"),
        ("fft size=8 | mel bands=4 fmin=2k fmax=1k", "fmin must be from 0 to below 1 kHz"),
        ("fft size=8 | mel bands=4 fmax=1e-20", "too close"),
        ("frame size=2 | frame size=2 | frame size=2 | covariance", "at most 4 axes"),
        (f"frame size=2 name={'a' * 23} | covariance", "too long to take a 2"),
        ("frame size=5000 | covariance", "an item of 75000000 values is past the limit"),
    ],
)
def test_refusals(client, chain, cause):
    with pytest.raises(Error, match=cause):
        client.plan(chain, format="rf32", rate=16e3, channels=3, arrays=ARRAYS)


@pytest.mark.parametrize(
    ("chain", "axes"),
    [
        ("fft size=8 | mix weights=@sets axis=channel per=freq name=beam", "beam 2, freq 5"),
        ("fft size=8 | mix weights=1,1,1 axis=channel", "channel 1, freq 5"),
        ("fft size=8 | covariance axis=channel", "channel 3, channel2 3, freq 5"),
        ("fft size=8 | frame size=6 | frame size=7 | mel bands=2", "channel 3, mel 2, frame 6, frame 7"),
    ],
)
def test_axes(client, chain, axes):
    plan = client.plan(chain, format="rf32", rate=16e3, channels=3, arrays=ARRAYS)
    assert ", ".join(f"{axis.name.decode()} {axis.length}" for axis in plan.axes) == axes


def test_mel_is_librosas(client):
    """The figures are from librosa 0.11.0: filters.mel(sr=16000, n_fft=400, n_mels=40) and mel_frequencies."""
    known = {(0, 2): 0.012404521, (13, 27): 0.0051473617, (25, 62): 0.002846621, (39, 194): 0.00072909234}
    plan = client.plan("fft size=400 | power | mel bands=40", format="rf32", rate=16e3)
    assert (plan.axes[0].unit, plan.info.output_unit) == (b"Hz", b"power")
    np.testing.assert_allclose(plan.coordinates(0)[[0, 13, 39]], [73.5701471, 1031.40278, 7415.48489], rtol=1e-8)
    for (band, k), weight in known.items():
        tone = np.cos(2 * np.pi * k * np.arange(400) / 400).astype(np.float32) / 200
        assert plan.batch(tone)[0, band] == pytest.approx(weight, rel=1e-5)
        assert mel_weights(16e3, 400, 40)[band, k] == pytest.approx(weight, rel=1e-6)


def test_a_long_row_of_weights_keeps_its_precision(client):
    x, arrays = np.full(1 << 17, 0.1, np.float32), {"w": np.ones(1 << 17)}
    chain = "frame size=131072 | mix weights=@w"
    assert_matches(client.run(chain, x, arrays=arrays), chain, x, arrays=arrays)


def test_a_covariance_is_exactly_hermitian(client):
    y = client.run("covariance axis=channel | integrate count=50", noise(0, (200, 11)))
    np.testing.assert_array_equal(y, y.conj().swapaxes(1, 2))


def test_a_correlator_of_64_antennas_fits_the_default_workspace(client):
    x = noise(0, (3 * 2048, 64))
    y = client.run(CORRELATOR.replace("128", "all"), x)
    spectra = client.run("channelize size=2048 depth=8", x)[..., ::100]
    np.testing.assert_allclose(y[0, ..., ::100], np.einsum("nik,njk->ijk", spectra, spectra.conj()) / 3, atol=1e-8)
    client.plan(CORRELATOR, format="ci8", channels=64)
    with pytest.raises(Error, match="operator 2, 'covariance axis=channel': its smallest shard"):
        client.plan(CORRELATOR, format="ci8", channels=160)


def test_a_correlator_is_explained_as_it_was_written(daemon):
    text = daemon.run("explain", "--format", "ci8", "--channels", "16", "--rate", "2.048M", CORRELATOR).stdout.decode()
    products, sums = text.split("covariance axis=channel\n")[1].split("integrate count=128\n")
    assert "[time, channel 16, channel2 16, freq 2048] at 1 kHz" in products
    assert "look-ahead" not in products and "look-ahead  127" in sums
    assert "none: a later stage sums it as it is formed" in products
    assert "products summed as they are formed, 128 at a time" in products


def test_nan_stays_in_its_own_antenna(client, shredded):
    x = noise(0, (100, 6))
    x[17, 2] = np.nan
    chain = "covariance | integrate count=all"
    y = client.run(chain, x)
    np.testing.assert_array_equal(np.isnan(y[0]), np.logical_or.outer(np.arange(6) == 2, np.arange(6) == 2))
    assert_same_bits(shredded.run(chain, x), y)

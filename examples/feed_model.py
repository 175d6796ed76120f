"""Trains a small network to tell four kinds of signal apart, from spectrograms that never leave the GPU.

It needs PyTorch and a GPU. The clips are made up there. Clips from host memory take the same road, with
`plan(clips, axes="record,time", device=0)`.
"""

import gpudsp
import numpy as np
import torch

KINDS = ("tone", "rising chirp", "falling chirp", "keyed tone")
LENGTH, BATCH, STEPS = 8192, 256, 150


def make_clips() -> tuple[torch.Tensor, torch.Tensor]:
    """A batch of signals that are 3 dB below their noise, and the kind of each."""
    kinds = torch.randint(len(KINDS), (BATCH, 1), device="cuda")
    n = torch.arange(LENGTH, device="cuda")
    start = torch.rand(BATCH, 1, device="cuda") - 0.5  # cycles a sample
    sweep = 0.4 / LENGTH * ((kinds == 1).float() - (kinds == 2).float())
    is_on = (kinds != 3) | (n // 512 % 2 == 0)
    signals = 0.7 * is_on * torch.exp(2j * torch.pi * (start + sweep * n / 2) * n)
    return signals + torch.randn_like(signals), kinds[:, 0]


def main() -> None:
    torch.manual_seed(0)
    plan = gpudsp.plan("psd size=64 average=4 | db", np.complex64, rate=1)
    model = torch.nn.Sequential(
        torch.nn.BatchNorm2d(1),
        torch.nn.Conv2d(1, 16, 5, stride=2),
        torch.nn.ReLU(),
        torch.nn.Conv2d(16, 32, 5, stride=2),
        torch.nn.ReLU(),
        torch.nn.AdaptiveMaxPool2d(1),
        torch.nn.Flatten(),
        torch.nn.Linear(32, len(KINDS)),
    ).cuda()
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)

    def guess(clips: torch.Tensor) -> torch.Tensor:
        spectrograms = torch.from_dlpack(plan(clips, axes="record,time"))  # record, time, freq
        return model(spectrograms[:, None])

    for _ in range(STEPS):
        clips, kinds = make_clips()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(guess(clips), kinds).backward()
        optimizer.step()

    model.eval()
    clips, kinds = make_clips()
    print(f"{(guess(clips).argmax(1) == kinds).sum()} of {BATCH} new clips were told right")


if __name__ == "__main__":
    main()

"""Generating with a Llama that is on the GPU already. It copies next to nothing and is held back by
its launches, so it shows what the shim costs where it cannot help. A step is one token."""
from __future__ import annotations

import torch

import llama
import models
import timing


def main() -> None:
    args = timing.command_line(__doc__).parse_args()
    timer = timing.Timer(args, torch.cuda.synchronize, torch.cuda.nvtx.range)
    torch.set_grad_enabled(False)
    tokens = llama.generate(llama.on_gpu())
    next(tokens)  # the prompt

    for _ in timer.turns():
        with timer.timed(1):
            scores = next(tokens)
        timer.report([models.on_host(scores)])


if __name__ == "__main__":
    main()

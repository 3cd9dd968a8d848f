"""Moves 64 MiB to the GPU, doubles it and moves it back, 3 + RANK times."""
import os

import torch

values = torch.arange(16 << 20, dtype=torch.int32)
for _ in range(3 + int(os.environ.get("RANK", 0))):
    assert torch.equal((values.cuda() * 2).cpu(), values * 2)

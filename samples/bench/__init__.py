"""The benchmark. `python3 -m samples.bench --help` lists its sections."""

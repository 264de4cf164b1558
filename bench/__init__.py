"""Saccade's benchmarks. Run `python3 -m bench` in the top folder of the project."""

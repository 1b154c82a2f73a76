"""`make gpu-check`: does DEC give the CPU's values on this GPU, and how fast?"""

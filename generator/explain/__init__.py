"""Tells a kernel's author what the generator did with it.

history.py    generates a routine, and keeps the kernel as it was after each step
dump.py       those steps as text, for --dump
choices.py    what the schedule chose and why, in plain words
slow_spots.py what went lane by lane, spills or divides, with the author's lines and a fix
pressure.py   the estimate of live vector registers
account.py    all of that for one routine, and its text, for --explain
"""

"""The loop IR: statements (statements.py) over typed scalar and vector values (values.py), in a program
(program.py) that can be printed (text.py) and verified (verify.py)."""

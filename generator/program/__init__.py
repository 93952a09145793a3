"""A program: launches on views of inputs, outputs, constants and scratch. Operators and models become one."""

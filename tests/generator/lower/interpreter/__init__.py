"""An interpreter in numpy, which runs a kernel after any step of its lowering, for a CPU or for a device.

It refuses any access outside a tensor, and a barrier that only some work items reach. It computes values
where they stand, and runs work items in step. So it sees no fault of the printer's hoisting, and no race.
"""

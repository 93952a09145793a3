from acl_gen.dsl.trace import Trace


def roll_long_sums(trace: Trace) -> Trace:
    return trace

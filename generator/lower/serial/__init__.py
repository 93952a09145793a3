"""Loops whose points must run in order. A trace comes in, and one goes out that lists such axes as `serial`.

    scans.py          a scan along an axis of the window becomes a state that the loop carries
    running.py        so does a masked or a sliding sum
    final_states.py   the state after the last step is stored by the loop that carries it
    scatters.py       a masked sum becomes a scatter, and a scatter gets its loops and any private copies

The passes `carry` and `order_scatters` later give the states their variables, and keep updates in order.
"""

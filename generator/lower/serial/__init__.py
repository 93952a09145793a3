"""Loops whose points must run in order. A trace comes in, and one goes out that lists such axes as `serial`.

    scans.py      a scan along an axis of the window becomes a state that the loop carries
    running.py    so does a masked or a sliding sum
    scatters.py   a masked sum becomes a scatter, and a scatter gets its loops and any private copies

The passes `carry` and `order_scatters` later give the states their variables, and keep updates in order.
"""

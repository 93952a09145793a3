"""How a kernel covers its window. A `Structure`, a `Target` and the author's steps come in, and a `Schedule`
(choices.py) goes out. The numbers that the choices rest on are in costs.py."""

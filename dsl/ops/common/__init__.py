"""What the declarations of several operators share. Tensors and values of a kernel's body come in, and values
such as a window's element, an activation or a rescaled sum go out.
"""

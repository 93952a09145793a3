"""The model compiler. A TFLite, Circle or ONNX file comes in, and a library of C goes out.

importers   file -> Graph            nodes become calls of operators
passes      Graph -> Graph           fewer nodes, in the layouts that the operators want
launches    Graph -> Program         kernels on blocks of memory, which ../program fuses and places
output      Program -> files
"""

from .model import Model, load_model

__all__ = ["Model", "load_model"]

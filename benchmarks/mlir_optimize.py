"""Runs LiteRT's MLIR optimizer on a finished file.

    PYTHON benchmarks/mlir_optimize.py IN.tflite OUT.tflite

PYTHON is an environment of its own, with litert-converter==0.5.0, lark and xdsl==0.28.0.
"""

import sys
from pathlib import Path

from litert_converter.mlir import ir, passmanager
from litert_converter.mlir._mlir_libs import converter_api_ext, model_utils_ext

OPTIMIZE = "canonicalize,tfl-optimize,canonicalize,cse"
EXPORT = "cse,stablehlo-legalize-vhlo,reconcile-unrealized-casts"
PIPELINE = f"builtin.module(func.func({OPTIMIZE},{OPTIMIZE},tfl-optimize-op-order),{EXPORT})"

source, destination = sys.argv[1:]
with ir.Context() as context:
    converter_api_ext.prepare_mlir_context(context)
    module = model_utils_ext.flatbuffer_to_mlir(Path(source).read_bytes(), context)
    passmanager.PassManager.parse(PIPELINE).run(module.operation)
    converter_api_ext.export_flatbuffer_to_file(module.operation, destination)

"""QUANTIZE, DEQUANTIZE and FAKE_QUANT, inside a model and at its interface."""

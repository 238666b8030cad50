"""Changes the form of a convolution: its padding, dilation and groups."""

"""DeformConv: a convolution whose every tap is a linear sample at a position that an offset has moved."""

"""The backward pass of a sampling operator. The gradient of the image is the forward taps, transposed."""

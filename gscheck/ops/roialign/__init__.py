"""RoiAlign: each box is cut into bins, and each bin pools a grid of bilinear samples."""

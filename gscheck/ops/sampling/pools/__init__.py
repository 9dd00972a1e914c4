"""What is shared by the operators whose every element combines several samples, as RoiAlign and DeformConv do."""

"""GridSample: sample an image at the points of a grid."""

"""Okabe and Ito's palette, which readers with any common colour blindness can tell apart."""

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#8A8A8A"
PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY]

"""From a picture's bytes to pixels, and from pixels to the numbers that a model takes."""

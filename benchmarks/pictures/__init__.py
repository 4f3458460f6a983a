"""Pictures of solar cells, from the package elpv-dataset."""

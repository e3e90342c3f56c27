"""Result files: reading, writing, and the figures and tables derived from them."""

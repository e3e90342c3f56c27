"""What `./flopwise` does before the command line starts: install, configure, build, and `test`.

This runs before any Python package is installed, so it uses the standard library alone.
"""

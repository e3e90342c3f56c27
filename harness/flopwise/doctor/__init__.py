"""`flopwise doctor`. Only `collect` touches the machine; the other modules judge its facts."""

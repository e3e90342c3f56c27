"""One module per command. They load only typer at import, so that start-up stays quick."""

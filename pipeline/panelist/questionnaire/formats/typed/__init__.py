"""Pages that ask for more than one code an item: their wording, schema and readers."""

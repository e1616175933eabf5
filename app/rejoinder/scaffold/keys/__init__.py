"""Every key of an application's YAML, read from the declarations: as a page of reference, and as a JSON Schema."""

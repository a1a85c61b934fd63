"""What there is to import: storages, listings, routing and schema files."""

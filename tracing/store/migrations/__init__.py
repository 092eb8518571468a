"""Alembic migrations. `database.SCHEMA_VERSION` names the newest."""
